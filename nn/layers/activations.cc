#include "nn/activations.h"

#include <numbers>

#include "autograd/factories.h"
#include "autograd/grad_mode.h"
#include "autograd/ops.h"
#include "autograd/ops/checks.h"
#include "autograd/ops/closed_form.h"
#include "autograd/ops/precision.h"
#include "autograd/tape/pure_function.h"
#include "autograd/tape/tracking.h"
#include "nn/repr.h"
#include "tensor/fail.h"

namespace tandem::nn {

using internal::concat;

// Its own rule saves a byte for each element, and is half as many ops.
Tensor leaky_relu(const Tensor& input, double slope) {
  internal::check_floating("leaky_relu", input);
  const Tensor positive = input > 0;
  return internal::with_zero_curvature(internal::pure_function(
      "leaky_relu", {input}, {positive}, {slope},
      [&] { return where(positive, input, input * slope); },
      [](const internal::PureTerms& t) -> internal::InputGradients {
        return {where(t.saved(0), t.g, t.g * t.scalar(0))};
      }));
}

// The form that cannot overflow has kinks at 0 that cancel, so its gradient
// needs a rule.
Tensor softplus(const Tensor& input) {
  if (internal::is_half(input)) {
    return internal::rounded(softplus(internal::widened(input)), input.dtype());
  }
  internal::check_floating("softplus", input);
  return internal::pure_function(
      "softplus", {input}, {input}, {},
      [&] { return input.relu() + (-input.abs()).exp().log1p(); },
      [](const internal::PureTerms& t) -> internal::InputGradients {
        return {t.g * t.saved(0).sigmoid()};
      });
}

Tensor logsigmoid(const Tensor& input) {
  if (internal::is_half(input)) {
    return logsigmoid(internal::widened(input)).to(input.dtype());
  }
  internal::check_floating("logsigmoid", input);
  return -softplus(-input);
}

Tensor silu(const Tensor& input) {
  if (internal::is_half(input)) {
    return silu(internal::widened(input)).to(input.dtype());
  }
  internal::check_floating("silu", input);
  return input * input.sigmoid();
}

Tensor mish(const Tensor& input) {
  if (internal::is_half(input)) {
    return mish(internal::widened(input)).to(input.dtype());
  }
  internal::check_floating("mish", input);
  return input * softplus(input).tanh();
}

// Unlike clamp, it passes the gradient on at a NaN.
Tensor relu6(const Tensor& input) {
  const Tensor positive = input.relu();
  return where(positive >= 6, 6, positive);
}

Tensor hardsigmoid(const Tensor& input) {
  if (internal::is_half(input)) {
    return hardsigmoid(internal::widened(input)).to(input.dtype());
  }
  internal::check_floating("hardsigmoid", input);
  return (input + 3).clamp(0, 6) / 6;
}

// The chain rule would multiply an infinite input by a slope of 0.
Tensor hardswish(const Tensor& input) {
  if (internal::is_half(input)) {
    return hardswish(internal::widened(input)).to(input.dtype());
  }
  internal::check_floating("hardswish", input);
  return internal::pure_function(
      "hardswish", {input}, {input}, {},
      [&] { return input * (input + 3).clamp(0, 6) / 6; },
      [](const internal::PureTerms& t) -> internal::InputGradients {
        const Tensor x = t.saved(0);
        return {t.g * where(x < 3, where(x > -3, x / 3 + 0.5, 0), 1)};
      });
}

Tensor elu(const Tensor& input, ELUOptions options) {
  if (internal::is_half(input)) {
    return elu(internal::widened(input), options).to(input.dtype());
  }
  internal::check_floating("elu", input);
  return internal::pure_function(
      "elu", {input}, {input}, {options.alpha},
      [&] { return where(input > 0, input, input.expm1() * options.alpha); },
      [](const internal::PureTerms& t) -> internal::InputGradients {
        // As in PyTorch, the slope at 0 is alpha, and its derivative is 0.
        const Tensor x = t.saved(0);
        return {t.g * where(x <= 0, where(x < 0, x, 0).exp() * t.scalar(0), 1)};
      });
}

Tensor glu(const Tensor& input, int64_t dim) {
  if (internal::is_half(input)) {
    return glu(internal::widened(input), dim).to(input.dtype());
  }
  internal::check_floating("glu", input);
  if (input.dim() == 0 || input.size(dim) % 2 != 0) {
    internal::fail("glu: dimension ", dim, " of shape ", input.shape(),
                   " must have an even size");
  }
  const int64_t half = input.size(dim) / 2;
  const Tensors halves = input.split({half, half}, dim);
  return halves[0] * halves[1].sigmoid();
}

namespace {

// The outputs are x P(x) and P(x), the normal distribution's CDF. Only a second
// derivative brings a gradient for that.
internal::TensorList gelu_gradient(const internal::JointTerms& t) {
  constexpr double kPeak = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  const Tensor& x = t.inputs[0];
  const Tensor density = (x.square() * -0.5).exp() * kPeak;
  if (!t.g[0].defined()) {
    return {t.g[1] * density};
  }
  const Tensor gradient = (x * density + t.outputs[1]) * t.g[0];
  return {t.g[1].defined() ? gradient + t.g[1] * density : gradient};
}

// At 0, PyTorch's first derivative is that of the negative side, but its second
// derivatives are those of the positive one.
internal::InputGradients prelu_gradient(const internal::PureTerms& t) {
  const Tensor x = t.saved(0);
  internal::InputGradients grads;
  if (t.wanted[0]) {
    const Tensor leaked = t.g * t.saved(1);
    grads[0] = where(x > 0, t.g, leaked);
    if (is_grad_enabled()) {
      grads[0] =
          where(x == 0, leaked.detach() + (t.g - t.g.detach()), grads[0]);
    }
  }
  if (t.wanted[1]) {
    grads[1] = where(x >= 0, 0, t.g * x);
  }
  return grads;
}

}  // namespace

Tensor gelu(const Tensor& input, GELUOptions options) {
  if (internal::is_half(input)) {
    return gelu(internal::widened(input), options).to(input.dtype());
  }
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  internal::check_floating("gelu", input);
  const Tensor& x = input;
  if (options.approximate == Approximate::kNone) {
    const auto forward = [&]() -> internal::TensorList {
      const Tensor share = (x * (1 / sqrt2)).erf() * 0.5 + 0.5;
      return {x * share, share};
    };
    return internal::with_closed_form(
        "gelu", {x},
        {internal::reads_operand(0) | internal::reads_result(1), gelu_gradient},
        {}, forward)[0];
  }
  // (1 + tanh(u)) / 2 is the sigmoid of 2u.
  constexpr double kSlope = 2 * sqrt2 * inv_sqrtpi;
  return x * (x * (x.square() * (0.044715 * kSlope) + kSlope)).sigmoid();
}

Tensor prelu(const Tensor& input, const Tensor& weight) {
  if (is_autocast_enabled()) {
    return internal::autocast(prelu, input, weight);
  }
  const Shape& shape = internal::array_of(input, "prelu").shape();
  const int64_t count = internal::array_of(weight, "prelu").numel();
  Shape along = Shape::filled(shape.size(), 1);
  if (count != 1) {
    if (shape.size() < 2 || weight.shape() != Shape{shape[1]}) {
      internal::fail("prelu: weight ", weight.shape(), " must hold one slope, ",
                     "or one for each channel of ", shape);
    }
    along[1] = count;
  }
  const Tensor slopes = weight.reshape(along);
  return internal::with_zero_curvature(internal::pure_function(
      "prelu", {input, slopes}, {input, slopes}, {},
      [&] { return where(input > 0, input, input * slopes); }, prelu_gradient));
}

LeakyReLU::LeakyReLU(double slope) : slope_(slope) {
  set_constructor<LeakyReLU>(slope);
  set_extra_repr(concat("negative_slope=", slope));
}

ELU::ELU(ELUOptions options) : options_(options) {
  set_constructor<ELU>(options);
  set_extra_repr(concat("alpha=", options.alpha));
}

GLU::GLU(int64_t dim) : dim_(dim) {
  set_constructor<GLU>(dim);
  set_extra_repr(concat("dim=", dim));
}

Softmax::Softmax(int64_t dim) : dim_(dim) {
  set_constructor<Softmax>(dim);
  set_extra_repr(concat("dim=", dim));
}

LogSoftmax::LogSoftmax(int64_t dim) : dim_(dim) {
  set_constructor<LogSoftmax>(dim);
  set_extra_repr(concat("dim=", dim));
}

GELU::GELU(GELUOptions options) : options_(options) {
  set_constructor<GELU>(options);
  set_extra_repr(options.approximate == Approximate::kNone
                     ? "approximate='none'"
                     : "approximate='tanh'");
}

PReLU::PReLU(int64_t count, double slope) {
  add_parameter("weight", &PReLU::weight, full({count}, slope));
  set_constructor<PReLU>(count, slope);
  set_extra_repr(concat("num_parameters=", count));
}

Flatten::Flatten(int64_t start_dim, int64_t end_dim)
    : start_dim_(start_dim), end_dim_(end_dim) {
  set_constructor<Flatten>(start_dim, end_dim);
  set_extra_repr(concat("start_dim=", start_dim, ", end_dim=", end_dim));
}

Unflatten::Unflatten(int64_t dim, const Shape& sizes)
    : dim_(dim), sizes_(sizes) {
  set_constructor<Unflatten>(dim, sizes);
  set_extra_repr(
      concat("dim=", dim, ", unflattened_size=", internal::printed(sizes)));
}

}  // namespace tandem::nn
