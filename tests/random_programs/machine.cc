#include "tests/random_programs/machine.h"

#include <algorithm>
#include <array>
#include <sstream>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "tensor/core/apply.h"
#include "tensor/runtime/recorder.h"
#include "tests/scenarios/wrapper.h"

namespace tandem::test {
namespace {

// Most of these broadcast with each other. The last spans several CPU blocks.
const Shape& shape_number(int64_t index) {
  static const std::array<Shape, 12> shapes{{{3, 3},
                                             {3, 3},
                                             {3},
                                             {3},
                                             {},
                                             {1, 3},
                                             {3, 1},
                                             {2, 3, 3},
                                             {2, 2, 3, 3},
                                             {6},
                                             {0, 3},
                                             {70, 3, 3}}};
  return shapes[index % shapes.size()];
}

bool broadcasts(const Shape& a, const Shape& b) {
  for (size_t i = 1; i <= std::min(a.size(), b.size()); ++i) {
    const int64_t x = a[a.size() - i];
    const int64_t y = b[b.size() - i];
    if (x != y && x != 1 && y != 1) {
      return false;
    }
  }
  return true;
}

bool is_small(const Tensor& x) { return x.numel() <= 700 && x.dim() <= 5; }

class AtOnce final : public internal::Recorder {
  void record(const internal::OpCall& call) override {
    const internal::RecorderScope eager(nullptr);
    apply(call);
  }
  void interrupt(const char* /*reason*/) override {}
};

// Two outputs, either of which may go without a gradient.
Tensors sum_and_product(const Tensor& a, const Tensor& b, bool pure) {
  return custom_function(
      "sum_and_product", {a, b},
      [](FunctionContext& context, const Tensors& x) -> Tensors {
        context.save_for_backward(x);
        return {x[0] + x[1], x[0] * x[1]};
      },
      [](const FunctionContext& context, const Tensors& g) -> Tensors {
        if (!g[1].defined()) {
          return {g[0], g[0]};
        }
        const Tensor shared = g[0].defined() ? g[0] : zeros_like(g[1]);
        return {shared + g[1] * context.saved(1),
                shared + g[1] * context.saved(0)};
      },
      {.pure = pure, .materialize_grads = false});
}

}  // namespace

Machine::Machine(const Program& program, bool reference)
    : reference_(reference),
      pattern_seed_(program.pattern_seed),
      data_(program.data_seed % 1000003 + 1),
      parameters_{fresh({3, 3}, true), fresh({3}, true), fresh({3, 3}, true),
                  fresh({2, 2, 2, 2}, true)},
      sgd_({parameters_[0], parameters_[1]},
           {.lr = 0.1, .momentum = 0.5, .weight_decay = 0.1}),
      adam_({parameters_[2], parameters_[3]}, {.lr = 0.1}) {
  manual_seed(program.data_seed);
  variables_ = {fresh({3, 3}, false), parameters_[0], parameters_[1],
                parameters_[2]};
}

// Quarters, so that ties and exact zeros occur.
double Machine::number() { return static_cast<double>(data_() % 17) / 4 - 2; }

Tensor Machine::fresh(const Shape& shape, bool requires_grad) {
  int64_t count = 1;
  for (int64_t size : shape) {
    count *= size;
  }
  std::vector<float> values(count);
  std::ranges::generate(values, [&] { return number(); });
  return tensor(values, shape, {.requires_grad = requires_grad});
}

// Favours recent variables, which makes chains.
Tensor Machine::pick() {
  const int64_t count = std::ssize(variables_);
  return variables_[count - 1 -
                    choose(one_in(2) ? std::min<int64_t>(count, 2) : count)];
}

// Gives up after a few tries, so that misuse is tested too.
template <class Suits>
Tensor Machine::pick(Suits suits) {
  Tensor x = pick();
  for (int tries = 0; tries < 6 && !suits(x); ++tries) {
    x = pick();
  }
  return x;
}

Tensor Machine::pick_partner(const Tensor& x) {
  return pick(
      [&](const Tensor& y) { return broadcasts(x.shape(), y.shape()); });
}

Tensor Machine::pick_differentiable() {
  return pick([](const Tensor& x) { return !x.is_leaf(); });
}

// Often in place of another, so that values and histories die.
void Machine::define(Tensor value) {
  if (!value.defined() || !is_small(value)) {
    return note(value.defined() ? "too large" : "undefined");
  }
  if (variables_.size() > 4 && one_in(2)) {
    variables_.erase(variables_.end() - 1 -
                     choose(one_in(2) ? 1 : std::ssize(variables_)));
  }
  variables_.push_back(std::move(value));
}

void Machine::execute(uint64_t statement) {
  choices_.seed(statement % 2147483646 + 1);
  const GradModeGuard mode(!one_in(16));
  // clang-format off
  switch (choose(26)) {
    case 0:                         return define(source());
    case 1: case 2: case 3:         return define(unary());
    case 4: case 5: case 6: case 7: return define(binary());
    case 8: case 9:                 return define(reduction());
    case 10:                        return define(routine());
    case 11: case 12: case 13:      return define(view());
    case 14:                        return define(copy());
    case 15: case 16:               return write();
    case 17: case 18: case 19:      return backward();
    case 20: case 21:               return gradients();
    case 22:                        return optimize();
    case 23: case 24:               return define(recomputed());
    default:                        return bookkeeping();
  }
  // clang-format on
}

// In range, and at times computed, so that their check is part of the plan.
Tensor Machine::indices_for(int64_t size) {
  std::vector<int64_t> values(size > 0 ? 1 + choose(3) : 0);
  std::ranges::generate(values, [&] { return data_() % size; });
  const Tensor given = tensor(values, {std::ssize(values)});
  return one_in(2)   ? (one_in(2) ? late(given) : given + 0)
         : one_in(2) ? given.to(DType::kInt32)
                     : given;
}

Tensor Machine::source() {
  const Shape& shape = shape_number(choose(12));
  // clang-format off
  switch (choose(8)) {
    case 0:  return rand(shape);
    case 1:  return randn(shape, {.requires_grad = true});
    case 2:  return randint(-2, 3, shape);
    case 3:  return full(shape, number());
    case 4:  return parameters_[choose(4)];
    case 5:  return pick().grad();
    default: return fresh(shape, one_in(2));
  }
  // clang-format on
}

Tensor Machine::unary() {
  const Tensor x = pick();
  // clang-format off
  switch (choose(18)) {
    case 0:  return -x;
    case 1:  return x.abs();
    case 2:  return x.relu();
    case 3:  return x.tanh();
    case 4:  return x.sigmoid().log();
    case 5:  return x.sin().exp();
    case 6:  return (x.square() + 1).sqrt();
    case 7:  return x * number();
    case 8:  return number() - x;
    case 9:  return x * 2 + number();
    case 10: return nn::leaky_relu(x, number());
    case 11: return nn::softplus(x);
    case 12: return nn::dropout(x, 0.25);
    case 13: return x.abs().pow(number() + 2);
    case 14: return x.clamp(number()) / number();
    case 15: return x.lerp(x.sin(), number());
    case 16: return nn::binary_cross_entropy_with_logits(x, full_like(x, number()));
    default: return x.cos();
  }
  // clang-format on
}

Tensor Machine::binary() {
  const Tensor a = pick();
  const Tensor b = pick_partner(a);
  switch (choose(10)) {
    case 0:
      return a - b;
    case 1:
      return a / (b.abs() + 1);
    case 2:
      return maximum(a, b);
    case 3:
      return where(a < b, a, number());
    case 4: {  // The same work twice, with both results alive.
      define(a * b);
      return a * b;
    }
    case 5: {
      const Tensors both = sum_and_product(a, b, !one_in(3));
      define(both[0]);
      return both[1];
    }
    case 6:
    case 7:
      return a + b;
    default:
      return a * b;
  }
}

Tensor Machine::reduction() {
  const Tensor x = pick();
  const int64_t dim = choose_dim(x);
  const bool keepdim = one_in(2);
  // clang-format off
  switch (choose(7)) {
    case 0:  return x.sum();
    case 1:  return x.mean();
    case 2:  return x.amax(dim, keepdim);
    case 3:  return x.log_softmax(dim);
    case 4:  return x - x.mean(dim, true);
    default: return x.sum(dim, keepdim);
  }
  // clang-format on
}

Tensor Machine::routine() {
  const Tensor x = pick([](const Tensor& t) { return t.dim() >= 2; });
  if (one_in(2)) {
    return x.matmul(pick([](const Tensor& t) { return t.dim() >= 1; }));
  }
  const Tensor images = x.dim() == 4 ? x : x.expand({2, 2, 3, 3});
  // clang-format off
  switch (choose(4)) {
    case 0:  return nn::conv2d(images, parameters_[3], {}, {.stride = 1 + choose(2), .padding = 1});
    case 1:  return nn::conv_transpose2d(images, parameters_[3]);
    case 2:  return nn::max_pool2d(images, 2, {.stride = 1});
    default: return nn::BatchNorm2d(2, {.eps = number() + 2.25})(images);
  }
  // clang-format on
}

Tensor Machine::view() {
  const Tensor x = pick();
  const int64_t dim = choose_dim(x);
  const int64_t size = x.dim() > 0 ? x.size(dim) : 0;
  const int64_t length = size > 0 ? 1 + choose(size) : 0;
  const auto start = static_cast<int64_t>(data_() % (size - length + 1));
  // clang-format off
  switch (choose(10)) {
    case 0: case 1: return x.transpose(dim, choose_dim(x));
    case 2: case 3: return x.narrow(dim, start, length);
    case 4:         return x.select(dim, start);
    case 5:         return x.reshape(one_in(2) ? Shape{-1, 3} : Shape{3, -1});
    case 6:         return one_in(2) || size == 0 ? x.flatten() : x.unbind(dim)[choose(size)];
    case 7:         return x.expand(shape_number(choose(12)));
    default:        return x.detach();
  }
  // clang-format on
}

Tensor Machine::copy() {
  const Tensor x = pick();
  switch (choose(6)) {
    case 0:
      return x.clone();
    case 1:
      return x.contiguous();
    case 2:
      return x.to(std::array{DType::kFloat32, DType::kFloat64,
                             DType::kInt32}[choose(3)]);
    case 3:
      return x[indices_for(x.size(0))];
    default: {
      const Tensor y =
          pick([&](const Tensor& t) { return t.shape() == x.shape(); });
      return cat({x, y}, choose_dim(x));
    }
  }
}

// A few statements whose variables, but for the last, are then dropped.
Tensor Machine::recomputed() {
  return recompute([&] {
    const absl::Cleanup restore = [&, outer = variables_] {
      variables_ = outer;
    };
    for (int64_t count = 2 + choose(4); count > 0; --count) {
      // clang-format off
      switch (choose(10)) {
        case 0: case 1: case 2: define(unary()); break;
        case 3: case 4:         define(binary()); break;
        case 5:                 define(reduction()); break;
        case 6:                 define(routine()); break;
        case 7:                 define(view()); break;
        case 8:                 define(copy()); break;
        default:                write();
      }
      // clang-format on
    }
    return variables_.back().square();
  });
}

void Machine::write() {
  const Tensor target = one_in(3) ? view() : pick();
  const Tensor other = one_in(4) ? view() : pick_partner(target);
  const GradModeGuard mode(is_grad_enabled() && !one_in(3));
  // clang-format off
  switch (choose(9)) {
    case 0:  target.mul_(other); break;
    case 1:  target.copy_(other); break;
    case 2:  target.fill_(number()); break;
    case 3:  target.mul_(number()); break;
    case 4:  target.sub_(other * number()); break;
    case 5:
    case 6:  write_by_index(target); break;
    default: target.add_(other);
  }
  // clang-format on
}

void Machine::write_by_index(const Tensor& target) {
  if (target.dim() == 0 || one_in(4)) {
    target.index_put_({target > 0}, number());
    return;
  }
  std::vector<TensorIndex> indices(choose_dim(target), Slice());
  indices.emplace_back(indices_for(target.size(std::ssize(indices))));
  const Tensor old = target.index(indices);
  target.index_put_(indices, old * number() + pick().sum());
}

void Machine::backward() {
  choices_.discard(pattern_seed_);
  const Tensor y = pick_differentiable();
  const bool retain = one_in(3);
  const bool create = one_in(8);
  if (one_in(2)) {
    y.backward({fresh(y.shape(), false), retain, create});
  } else {
    y.sum().backward({.retain_graph = retain, .create_graph = create});
  }
}

void Machine::gradients() {
  choices_.discard(pattern_seed_);
  const auto requires_grad = [](const Tensor& x) { return x.requires_grad(); };
  Tensors outputs(1 + choose(2));
  Tensors inputs(1 + choose(2));
  GradOptions options{.retain_graph = one_in(3), .create_graph = one_in(3)};
  for (Tensor& output : outputs) {
    output = pick_differentiable();
    options.grad_outputs.push_back(fresh(output.shape(), false));
  }
  for (Tensor& input : inputs) {
    input = one_in(2) ? parameters_[choose(3)] : pick(requires_grad);
  }
  for (Tensor& gradient : grad(outputs, inputs, options)) {
    define(std::move(gradient));
  }
}

void Machine::optimize() {
  optim::Optimizer& optimizer =
      one_in(2) ? static_cast<optim::Optimizer&>(sgd_) : adam_;
  optimizer.set_lr((number() + 2.25) / 16);
  AtOnce at_once;
  const internal::RecorderScope scope(
      reference_ ? &at_once : internal::current_recorder());
  optimizer.step();
  if (one_in(2)) {
    optimizer.zero_grad();
  }
}

void Machine::bookkeeping() {
  const Tensor x = pick();
  switch (choose(6)) {
    case 0:
      x.register_hook([this, factor = number()](const Tensor& g) {
        note("hook");
        return g * factor;
      });
      break;
    case 1:
      x.retain_grad();
      break;
    case 2:
      x.requires_grad_(!x.requires_grad());
      break;
    case 3:
      x.set_grad(Tensor());
      break;
    case 4:
      observe("read", x);
      break;
    default:
      define(x.sum().item<double>() > 0 ? x.sin() : x * x);
  }
}

void Machine::observe(const std::string& name, const Tensor& tensor) {
  if (!tensor.defined()) {
    return note(name + " undefined");
  }
  std::ostringstream text;
  text << name << ' ' << tensor.dtype() << tensor.shape() << " strides "
       << tensor.strides() << (tensor.requires_grad() ? " requires grad" : "")
       << (tensor.is_leaf() ? " leaf" : "");
  observations_.push_back({text.str(), tensor.to_vector<double>()});
}

Tensors Machine::tensors() const {
  Tensors all = variables_;
  all.insert(all.end(), parameters_.begin(), parameters_.end());
  for (const Tensor& tensor : Tensors(all)) {
    all.push_back(tensor.grad());
  }
  for (const StateDict& state : {sgd_.state_dict(), adam_.state_dict()}) {
    for (const auto& [name, tensor] : state) {
      all.push_back(tensor);
    }
  }
  std::erase_if(all, [](const Tensor& tensor) { return !tensor.defined(); });
  return all;
}

std::vector<Observation> Machine::finish() && {
  variables_.insert(variables_.end(), parameters_.begin(), parameters_.end());
  for (const Tensor& variable : variables_) {
    observe("variable", variable);
    observe("gradient", variable.grad());
  }
  // Marks each storage once, which shows in every variable that shares it.
  const NoGradGuard no_grad;
  for (const Tensor& variable : variables_) {
    if (variable.numel() > 0) {
      Tensor first = variable;
      while (first.dim() > 0) {
        first = first.select(0, 0);
      }
      observe("first element", first);
      first.fill_(std::ssize(observations_));
    }
  }
  observe("next draw", rand({1}));
  return std::move(observations_);
}

}  // namespace tandem::test
