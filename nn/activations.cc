#include "nn/activations.h"

#include "autograd/factories.h"
#include "autograd/function.h"
#include "autograd/ops.h"
#include "autograd/tensor_impl.h"
#include "tensor/fail.h"

namespace tandem::nn {
namespace {

double checked_probability(double p) {
  if (!(p >= 0 && p <= 1)) {
    internal::fail("dropout: p must be between 0 and 1, but is ", p);
  }
  return p;
}

}  // namespace

// Its own rule saves a byte for each element, and is half as many ops.
Tensor leaky_relu(const Tensor& input, double slope) {
  internal::impl(input, "leaky_relu");
  return custom_function(
      "leaky_relu", {input},
      [slope](FunctionContext& context, const Tensors& x) -> Tensors {
        const Tensor positive = x[0] > 0;
        context.save_for_backward({positive});
        return {where(positive, x[0], x[0] * slope)};
      },
      [slope](const FunctionContext& context, const Tensors& g) -> Tensors {
        return {where(context.saved(0), g[0], g[0] * slope)};
      })[0];
}

// The form that cannot overflow has kinks at 0 that cancel, so its gradient
// needs a rule.
Tensor softplus(const Tensor& input) {
  internal::impl(input, "softplus");
  return custom_function(
      "softplus", {input},
      [](FunctionContext& context, const Tensors& x) -> Tensors {
        context.save_for_backward(x);
        return {x[0].relu() + (-x[0].abs()).exp().log1p()};
      },
      [](const FunctionContext& context, const Tensors& g) -> Tensors {
        return {g[0] * context.saved(0).sigmoid()};
      })[0];
}

Tensor dropout(const Tensor& input, double p, bool training) {
  internal::impl(input, "dropout");
  if (checked_probability(p) == 0 || !training) {
    return input;
  }
  return input * (rand_like(input) >= p) * (p < 1 ? 1 / (1 - p) : 0.0);
}

Dropout::Dropout(double p) : p_(checked_probability(p)) {}

}  // namespace tandem::nn
