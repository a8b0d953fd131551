// Scenarios about backward passes: several over one region, gradients that stay
// undefined, hooks and second derivatives.
#include "tests/scenarios/scenario.h"

namespace tandem::test {
namespace {

using T = const Tensor&;

void descend(T parameter, double lr) {
  const NoGradGuard no_grad;
  parameter.sub_(lr * parameter.grad());
}

Tensors two_lanes(T a, T b) { return {a.sin().sum(), (b * b).sum()}; }

Tensors feature_and_loss(T a) {
  const Tensor h = a.tanh();
  return {h, (h * h).sum()};
}

Tensor critic(T x, T d) { return matmul(x, d).tanh().sum(); }

// The programs of pytorch/pytorch#97745.

void alternate_convolutions(Stage& s, bool detach_in_caller) {
  const Shape picture{1, 1, 3, 3};
  const nn::Conv2d gen =
      s.holding(nn::Conv2d(1, 1, 3, {.padding = 1}),
                {{0.5, 0, -0.5, 0.25, 1, 0, 0, -0.25, 0.5}, picture});
  nn::Conv2d dis = s.holding(nn::Conv2d(1, 1, 3, {.padding = 1}),
                             {{0, 0.5, 0, -1, 0.25, 0.5, 0.25, 0, 1}, picture});
  const auto critic_pass = [&](T fake) {
    dis(fake.detach()).mean().backward();
  };
  s.wrap([&](T image, T target) {
    const Tensor fake = gen(image);
    dis.requires_grad_(false);
    (fake - target).abs().mean().backward();
    dis.requires_grad_(true);
    critic_pass(detach_in_caller ? fake.detach() : fake);
  })(s.constant({{1, 2, 0, -1, 0.5, 1, 0, -2, 1.5}, picture}),
     s.constant({{0.25, 0, 1, 1, -1, 0, 0.5, 0.5, -0.5}, picture}));
  s.note_grad("gen_w", gen.weight);
  s.note_grad("gen_b", gen.bias);
  s.note_grad("dis_w", dis.weight);
  s.note_grad("dis_b", dis.bias);
}

void seed_conv(Stage& s) { alternate_convolutions(s, false); }
void seed_conv_detach_in_caller(Stage& s) { alternate_convolutions(s, true); }

void alternate_products(Stage& s, bool retain) {
  const Tensor g = s.leaf(kG), d = s.leaf(kD);
  s.wrap([retain](T g, T d, T x, T t) {
    const Tensor fake = matmul(g, x);
    (fake - t).abs().mean().backward({.retain_graph = retain});
    matmul(d, fake.detach()).mean().backward();
  })(g, d, s.constant(kX), s.constant(kT));
  s.note_grad("g", g);
  s.note_grad("d", d);
}

void seed_matmul(Stage& s) { alternate_products(s, false); }
void seed_matmul_retain(Stage& s) { alternate_products(s, true); }

// Several backward passes over one region.

void seed_losses_returned(Stage& s) {
  const Tensor g = s.leaf(kG), d = s.leaf(kD);
  const Tensors losses = s.wrap([](T g, T d, T x, T t) {
    const Tensor fake = matmul(g, x);
    return Tensors{(fake - t).abs().mean(), matmul(d, fake.detach()).mean()};
  })(g, d, s.constant(kX), s.constant(kT));
  losses[0].backward();
  s.note_grad("1:g", g);
  s.note_grad("1:d", d);
  losses[1].backward();
  s.note_grad("2:g", g);
  s.note_grad("2:d", d);
}

void independent_outputs(Stage& s) {
  const Tensor a = s.leaf(kA), b = s.leaf(kB);
  const Tensors lanes = s.wrap(two_lanes)(a, b);
  lanes[0].backward();
  s.note_grad("1:a", a);
  s.note_grad("1:b", b);
  lanes[1].backward();
  s.note_grad("2:a", a);
  s.note_grad("2:b", b);
}

void step_between_backwards(Stage& s) {
  const Tensor a = s.leaf(kA), b = s.leaf(kB);
  const Tensors lanes = s.wrap(two_lanes)(a, b);
  lanes[0].backward();
  descend(a, 0.5);  // Only the finished lane saved `a`.
  lanes[1].backward();
  s.note("a", a);
  s.note_grad("a", a);
  s.note_grad("b", b);
}

void upstream_already_freed(Stage& s) {
  const Tensor a = s.leaf(kA), b = s.leaf(kB);
  const Tensor h = a.exp();
  const Tensors outputs = s.wrap([](T h, T b) {
    return Tensors{(h.detach() * b).sum(), (h * h).sum()};
  })(h, b);
  h.sum().backward();  // Frees what exp saved.
  outputs[0].backward();
  s.note_grad("a", a);
  s.note_grad("b", b);
}

void shared_trunk_saves_nothing(Stage& s) {
  const Tensor a = s.leaf(kA), b = s.leaf(kB);
  const Tensors outputs = s.wrap([](T a, T b) {
    const Tensor h = a + b;
    return two_lanes(h, h);
  })(a, b);
  outputs[0].backward();
  outputs[1].backward();
  s.note_grad("a", a);
  s.note_grad("b", b);
}

void repeat_backward_saves_nothing(Stage& s) {
  const Tensor a = s.leaf(kA), b = s.leaf(kB);
  const Tensor y = s.wrap([](T a, T b) { return (a + b).sum(); })(a, b);
  y.backward();
  y.backward();
  s.note_grad("a", a);
  s.note_grad("b", b);
}

void grad_one_input_at_a_time(Stage& s) {
  const Tensor a = s.leaf(kA), b = s.leaf(kB);
  const Tensor y =
      s.wrap([](T a, T b) { return a.sin().sum() + (b * b).sum(); })(a, b);
  s.note("da", grad({y}, {a})[0]);
  s.note("db", grad({y}, {b})[0]);
  s.note_grad("a", a);
  s.note_grad("b", b);
}

void dcgan_step_inside(Stage& s) {
  const Tensor g = s.leaf(kG), d = s.leaf(kD);
  s.wrap([](T g, T d, T x, T t) {
    const Tensor fake = matmul(x, g).tanh();
    (nn::softplus(-matmul(t, d)).mean() +
     nn::softplus(matmul(fake.detach(), d)).mean())
        .backward();
    descend(d, 0.5);
    d.set_grad({});
    nn::softplus(-matmul(fake, d)).mean().backward();
  })(g, d, s.constant(kX), s.constant(kT));
  s.note("d", d);
  s.note_grad("g", g);
  s.note_grad("d", d);
}

void dcgan_nets_compiled_apart(Stage& s) {
  const auto gen = s.wrap([](T x, T g) { return matmul(x, g).tanh(); });
  const auto dis = s.wrap([](T y, T d) { return matmul(y, d); });
  const Tensor g = s.leaf(kG), d = s.leaf(kD);
  const Tensor fake = gen(s.constant(kX), g);
  (nn::softplus(-dis(s.constant(kT), d)).mean() +
   nn::softplus(dis(fake.detach(), d)).mean())
      .backward();
  s.note_grad("1:g", g);
  s.note_grad("1:d", d);
  descend(d, 0.5);
  d.set_grad({});
  d.requires_grad_(false);
  nn::softplus(-dis(fake, d)).mean().backward();
  s.note_grad("2:g", g);
  s.note_grad("2:d", d);
}

void retain_on_later_call(Stage& s) {
  const auto f = s.wrap(
      [](T x, T g, T d) { return matmul(matmul(x, g).tanh(), d).sin().sum(); });
  const Tensor g = s.leaf(kG), d = s.leaf(kD);
  f(s.constant(kX), g, d).backward();
  const Tensor y = f(s.constant(kX), g, d);
  y.backward({.retain_graph = true});
  y.backward();
  s.note_grad("g", g);
  s.note_grad("d", d);
}

// An undefined gradient is not a zero.

void unused_head_decays(Stage& s) {
  const Tensor a = s.leaf(kA), b = s.leaf(kB);
  optim::SGD optimizer({a, b}, {.lr = 0.5, .weight_decay = 0.25});
  s.wrap(two_lanes)(a, b)[0].backward();
  optimizer.step();
  s.note("a", a);
  s.note("b", b);
  s.note_grad("a", a);
  s.note_grad("b", b);
}

void unused_output_nan(Stage& s) {
  const Tensor x = s.leaf({{0, 1, 4}, {3}});
  const Tensors outputs =
      s.wrap([](T x) { return Tensors{(x * x).sum(), x.sqrt().sum()}; })(x);
  outputs[0].backward();
  s.note_grad("x", x);
}

void detached_and_unused_inputs(Stage& s) {
  const Tensor a = s.leaf(kA), b = s.leaf(kB), c = s.leaf(kC);
  const Tensors outputs = s.wrap([](T a, T b, T /*unused*/) {
    return Tensors{(a * b.detach()).sum(), b.detach() * 2};
  })(a, b, c);
  outputs[0].backward();
  s.note_flag("z.requires_grad", outputs[1].requires_grad());
  s.note_grad("a", a);
  s.note_grad("b", b);
  s.note_grad("c", c);
}

void unused_output_memory(Stage& s) {
  const Tensor a = s.leaf(kA), b = s.leaf(kB);
  Tensor k = s.constant(kC);
  Tensors outputs = s.wrap([](T a, T b, T k) {
    return Tensors{a.sin().sum(), (b * k).sum()};
  })(a, b, k);
  // Whatever else goes is one number, which is smaller than `k`.
  const int64_t without_k =
      memory_stats(s.device).live_bytes - k.numel() * int64_t{sizeof(float)};
  const auto k_lives = [&] {
    return memory_stats(s.device).live_bytes > without_k;
  };
  k = Tensor();
  s.note_flag("k alive while q lives", k_lives());
  outputs.pop_back();
  s.note_flag("k alive after q dropped", k_lives());
  outputs[0].backward();
  s.note_grad("a", a);
}

// Edges inside a region, hooks and second derivatives.

void grad_between_outputs(Stage& s) {
  const Tensors outputs = s.wrap(feature_and_loss)(s.leaf(kA));
  s.note("dy/dh", grad({outputs[1]}, {outputs[0]})[0]);
}

void hook_on_output_used_inside(Stage& s) {
  const Tensor a = s.leaf(kA);
  const Tensors outputs = s.wrap(feature_and_loss)(a);
  const Tensor& h = outputs[0];
  h.register_hook([](T g) { return -g; });
  h.retain_grad();
  outputs[1].backward();
  s.note_grad("a", a);
  s.note_grad("h", h);
}

void hook_inside(Stage& s) {
  const Tensor a = s.leaf(kA);
  const auto f = s.wrap([](T a) {
    const Tensor h = a.tanh();
    h.register_hook([](T g) { return -g; });
    return (h * h).sum();
  });
  f(a).backward();
  s.note_grad("a", a);
}

void gradient_penalty_outside(Stage& s) {
  const Tensor x = s.leaf(kX), d = s.leaf(kD);
  const Tensor dx =
      grad({s.wrap(critic)(x, d)}, {x}, {.create_graph = true})[0];
  ((dx * dx).sum(1).sqrt() - 1).pow(2).mean().backward();
  s.note("dx", dx);
  s.note_grad("d", d);
}

void r1_penalty_inside(Stage& s) {
  const Tensor x = s.leaf(kX), d = s.leaf(kD);
  const auto f = s.wrap([](T x, T d) {
    const Tensor score = critic(x, d);
    const Tensor dx = grad({score}, {x}, {.create_graph = true})[0];
    return score + (dx * dx).sum();
  });
  f(x, d).backward();
  s.note_grad("d", d);
}

// What eager mode refuses, a region must refuse too.

void raise_same_output_twice(Stage& s) {
  const Tensor a = s.leaf(kA);
  const Tensor y = s.wrap([](T a) { return a.sin().sum(); })(a);
  y.backward();
  s.note_backward("second", y);
  s.note_grad("a", a);
}

void raise_shared_trunk_freed(Stage& s) {
  const Tensor a = s.leaf(kA);
  const Tensors outputs = s.wrap([](T a) {
    const Tensor h = a.tanh();
    return Tensors{h.sum(), (h * h).sum()};
  })(a);
  outputs[0].backward();
  s.note_backward("second", outputs[1]);
  s.note_grad("a", a);
}

}  // namespace

std::vector<Scenario> scenarios_of_passes() {
  return {
      {"seed_conv", seed_conv},
      {"seed_conv_detach_in_caller", seed_conv_detach_in_caller},
      {"seed_matmul", seed_matmul},
      {"seed_matmul_retain", seed_matmul_retain},
      {"seed_losses_returned", seed_losses_returned},
      {"independent_outputs", independent_outputs},
      {"step_between_backwards", step_between_backwards},
      {"upstream_already_freed", upstream_already_freed},
      {"shared_trunk_saves_nothing", shared_trunk_saves_nothing},
      {"repeat_backward_saves_nothing", repeat_backward_saves_nothing},
      {"grad_one_input_at_a_time", grad_one_input_at_a_time},
      {"dcgan_step_inside", dcgan_step_inside},
      {"dcgan_nets_compiled_apart", dcgan_nets_compiled_apart},
      {"retain_on_later_call", retain_on_later_call},
      {"unused_head_decays", unused_head_decays},
      {"unused_output_nan", unused_output_nan},
      {"detached_and_unused_inputs", detached_and_unused_inputs},
      {"unused_output_memory", unused_output_memory},
      {"grad_between_outputs", grad_between_outputs},
      {"hook_on_output_used_inside", hook_on_output_used_inside},
      {"hook_inside", hook_inside},
      {"gradient_penalty_outside", gradient_penalty_outside},
      {"r1_penalty_inside", r1_penalty_inside},
      {"raise_same_output_twice", raise_same_output_twice},
      {"raise_shared_trunk_freed", raise_shared_trunk_freed},
  };
}

}  // namespace tandem::test
