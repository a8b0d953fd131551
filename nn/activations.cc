#include "nn/activations.h"

#include <numbers>

#include "autograd/factories.h"
#include "autograd/ops.h"
#include "autograd/ops/closed_form.h"
#include "autograd/tape/pure_function.h"
#include "autograd/tape/tensor_impl.h"
#include "tensor/fail.h"

namespace tandem::nn {

// Its own rule saves a byte for each element, and is half as many ops.
Tensor leaky_relu(const Tensor& input, double slope) {
  internal::impl(input, "leaky_relu");
  const Tensor positive = input > 0;
  return internal::pure_function(
      "leaky_relu", {input}, {positive}, {slope},
      [&] { return where(positive, input, input * slope); },
      [](const internal::PureTerms& t) -> internal::InputGradients {
        return {where(t.saved(0), t.g, t.g * t.scalar(0))};
      });
}

// The form that cannot overflow has kinks at 0 that cancel, so its gradient
// needs a rule.
Tensor softplus(const Tensor& input) {
  internal::impl(input, "softplus");
  return internal::pure_function(
      "softplus", {input}, {input}, {},
      [&] { return input.relu() + (-input.abs()).exp().log1p(); },
      [](const internal::PureTerms& t) -> internal::InputGradients {
        return {t.g * t.saved(0).sigmoid()};
      });
}

Tensor logsigmoid(const Tensor& input) {
  internal::impl(input, "logsigmoid");
  return -softplus(-input);
}

Tensor silu(const Tensor& input) {
  internal::impl(input, "silu");
  return input * input.sigmoid();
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

}  // namespace

Tensor gelu(const Tensor& input, GELUOptions options) {
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  internal::impl(input, "gelu");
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
  return where(input > 0, input, input * weight.reshape(along));
}

PReLU::PReLU(int64_t count, double slope)
    : weight(add_parameter("weight", full({count}, slope))) {}

}  // namespace tandem::nn
