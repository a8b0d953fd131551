// Scenarios about state: aliases, writes, and settings that change between
// calls.
#include "tests/scenarios/scenario.h"

namespace tandem::test {
namespace {

using T = const Tensor&;

// Aliases and writes.

void views_and_detach_of_one_value(Stage& s) {
  const Tensor a = s.leaf(kA);
  const Tensors outputs = s.wrap([](T a) {
    const Tensor h = a.sin();
    return Tensors{h.narrow(0, 0, 1), h.narrow(0, 1, 2), h.detach()};
  })(a);
  const Tensor &head = outputs[0], &tail = outputs[1], &frozen = outputs[2];
  s.note_flag("head.requires_grad", head.requires_grad());
  s.note_flag("tail.requires_grad", tail.requires_grad());
  s.note_flag("frozen.requires_grad", frozen.requires_grad());
  (head.sum() + 2 * tail.sum() + (a * frozen).sum()).backward();
  s.note_grad("a", a);
}

void output_alias_or_fresh(Stage& s) {
  const Tensor a = s.constant(kA), b = s.constant(kB);
  const Tensors outputs = s.wrap(
      [](T a, T b) { return Tensors{a.narrow(0, 1, 2), b * 1.0}; })(a, b);
  outputs[0].add_(10);
  outputs[1].add_(10);
  s.note("a", a);
  s.note("b", b);
}

void inputs_overlap_on_second_call(Stage& s) {
  const auto f = s.wrap([](T w, T u, T v) {
    u.mul_(2);
    return (w * (u + v)).sum();
  });
  f(s.leaf(kA), s.constant(kB), s.constant(kC)).backward();
  const Tensor w = s.leaf(kA), base = s.constant({{1, 2, 3, 4}, {4}});
  const Tensor y = f(w, base.narrow(0, 0, 3), base.narrow(0, 1, 3));
  y.backward();
  s.note("y", y);
  s.note("base", base);
  s.note_grad("w", w);
}

void mutate_nonleaf_input(Stage& s) {
  const Tensor a = s.leaf(kA), b = s.leaf(kB);
  const Tensor h = a + 1;
  const Tensor y = s.wrap([](T h, T b) { return h.mul_(b).sum(); })(h, b);
  (y + (h * h).sum()).backward();
  s.note("h", h);
  s.note_grad("a", a);
  s.note_grad("b", b);
}

void mutate_unsaved_input_after(Stage& s) {
  const Tensor w = s.leaf(kA), k = s.constant(kB);
  const Tensor y = s.wrap([](T w, T k) { return (w * (k + 1)).sum(); })(w, k);
  k.mul_(2);  // It is k + 1 that was saved.
  y.backward();
  s.note_grad("w", w);
}

void buffer_collects_history(Stage& s) {
  const auto f = s.wrap([](T w, T total) {
    const Tensor h = w.exp();
    total.add_(h);  // A statistic that its author forgot to detach.
    return (h * h).sum();
  });
  const Tensor w = s.leaf(kA), total = s.constant({{0, 0, 0}, {3}});
  for (int i = 0; i < 3; ++i) {
    f(w, total).backward();
  }
  s.note("total", total);
  s.note_grad("w", w);
}

void raise_saved_input_modified(Stage& s) {
  const Tensor a = s.leaf(kA), b = s.leaf(kB);
  const Tensor y = s.wrap([](T a, T b) { return (a * b).sum(); })(a, b);
  {
    const NoGradGuard no_grad;
    b.add_(1);
  }
  s.note_backward("backward", y);
  s.note_grad("a", a);
  s.note_grad("b", b);
}

void raise_saved_output_modified(Stage& s) {
  const Tensor a = s.leaf(kA);
  const Tensor e = s.wrap([](T a) { return a.exp(); })(a);
  e.add_(1);
  s.note_backward("backward", e.sum());
  s.note_grad("a", a);
}

void raise_saved_buffer_modified_inside(Stage& s) {
  const Tensor w = s.leaf(kA);
  const Tensor y = s.wrap([](T w, T k) {
    Tensor y = (w * k).sum();
    k.mul_(2);
    return y;
  })(w, s.constant(kB));
  s.note_backward("backward", y);
  s.note_grad("w", w);
}

// What changes between calls.

void batchnorm_train_train_eval(Stage& s) {
  nn::BatchNorm1d norm(2);
  norm.to(s.device);
  const auto f = s.wrap([&](T x, T d) { return (norm(x) * d).sum(); });
  const Tensor first = f(s.constant(kX), s.constant(kD));
  const Tensor second = f(s.constant(kT), s.constant(kD));
  (first + second).backward();
  norm.eval();
  s.note("y_eval", f(s.constant(kX), s.constant(kD)));
  s.note("mean", norm.running_mean);
  s.note("var", norm.running_var);
  s.note_grad("w", norm.weight);
  s.note_grad("b", norm.bias);
}

void unfreeze_module(Stage& s) {
  nn::Sequential net(s.holding(nn::Linear(2, 2, {.bias = false}), kG),
                     s.holding(nn::Linear(2, 2, {.bias = false}), kD));
  const auto f = s.wrap([&](T x) { return net(x); });
  for (int call = 1; call <= 3; ++call) {
    net.zero_grad();
    net[1].requires_grad_(call == 2);
    f(s.constant(kX)).sum().backward();
    s.note_grad(std::to_string(call) + ":g", net.parameters()[0]);
    s.note_grad(std::to_string(call) + ":d", net.parameters()[1]);
  }
}

void lr_and_batch_change(Stage& s) {
  const Tensor w = s.leaf(kG), data = cat({s.constant(kX), s.constant(kT)});
  optim::SGD optimizer({w}, {.lr = 1});
  const auto f = s.wrap([](T x, T w) { return matmul(x, w).pow(2).mean(); });
  const auto step = s.wrap([&] { optimizer.step(); });
  int steps = 0;
  for (const int rows : {4, 4, 3, 1}) {
    optimizer.set_lr(0.25 / ++steps);
    optimizer.zero_grad();
    f(data.narrow(0, 0, rows), w).backward();
    step();
  }
  s.note("w", w);
}

void random_stream(Stage& s) {
  const auto f = s.wrap([](T a) { return (a * rand_like(a)).sum(); });
  manual_seed(0);
  const Tensor a = s.leaf(kA), b = s.leaf(kA);
  f(a).backward();
  f(b).backward();
  s.note("next draw", rand({1}, {.device = s.device}));
  s.note_grad("a", a);
  s.note_grad("b", b);
}

}  // namespace

std::vector<Scenario> scenarios_of_state() {
  return {
      {"views_and_detach_of_one_value", views_and_detach_of_one_value},
      {"output_alias_or_fresh", output_alias_or_fresh},
      {"inputs_overlap_on_second_call", inputs_overlap_on_second_call},
      {"mutate_nonleaf_input", mutate_nonleaf_input},
      {"mutate_unsaved_input_after", mutate_unsaved_input_after},
      {"buffer_collects_history", buffer_collects_history},
      {"raise_saved_input_modified", raise_saved_input_modified},
      {"raise_saved_output_modified", raise_saved_output_modified},
      {"raise_saved_buffer_modified_inside",
       raise_saved_buffer_modified_inside},
      {"batchnorm_train_train_eval", batchnorm_train_train_eval},
      {"unfreeze_module", unfreeze_module},
      {"lr_and_batch_change", lr_and_batch_change},
      {"random_stream", random_stream},
  };
}

}  // namespace tandem::test
