// softmax and its kin. Each subtracts the maximum, so that exp cannot overflow.
// The gradients in closed form need only the result, as PyTorch's do.
#include <array>
#include <cmath>
#include <span>

#include "autograd/ops/common.h"
#include "tensor/core/apply.h"
#include "tensor/runtime/recorder.h"

namespace tandem {

namespace {

TensorList softmax_gradient(const FunctionContext& context) {
  const Tensor &g = context.grad(), y = context.saved(0);
  return {(g - (g * y).sum(context.constant(0), true)) * y};
}

TensorList log_softmax_gradient(const FunctionContext& context) {
  const Tensor &g = context.grad(), y = context.saved(0);
  const Tensor total = g.sum(context.constant(0), true);
  return {g - y.exp() * total};
}

// op(temporary, other), under no-grad. Eagerly it takes the temporary's memory,
// as a plan would of its own accord.
Tensor consuming(Op op, const Tensor& temporary, const Tensor& other = {}) {
  const Array& array = array_of(temporary);
  const Array result =
      internal::current_recorder() == nullptr
          ? array
          : Array::blank(array.layout(), array.dtype(), array.device());
  const std::array<internal::Operand, 2> inputs{
      array, other.defined() ? array_of(other) : array};
  internal::apply({op, array.dtype(),
                   std::span(inputs).first(other.defined() ? 2 : 1), result});
  return wrap(result);
}

Tensor softmax_values(const Tensor& x, int64_t dim) {
  const Tensor powers = consuming(Op::kExp, x - x.amax(dim, true));
  return consuming(Op::kMul, powers, 1 / powers.sum(dim, true));
}

Tensor log_softmax_values(const Tensor& x, int64_t dim) {
  const Tensor shifted = x - x.amax(dim, true);
  return consuming(Op::kSub, shifted, shifted.exp().sum(dim, true).log());
}

Tensor along_dim(OpName op, const Tensor& input, int64_t dim, bool is_empty,
                 Tensor (*values)(const Tensor&, int64_t),
                 BackwardFunction gradient) {
  return in_float32(op, input, [&](const Tensor& x) {
    const auto forward = [&](FunctionContext& context) {
      Tensor y = shown_contiguous(values(x, dim));
      context.save_for_backward({y});
      context.save_constants({dim});
      return y;
    };
    return is_empty
               ? x.clone()
               : custom_function(op, {x}, forward, gradient, {.pure = true});
  });
}

}  // namespace

Tensor Tensor::softmax(int64_t dim, SoftmaxOptions options) const {
  if (options.dtype) {
    return to(*options.dtype).softmax(dim);
  }
  check_floating("softmax", *this);
  wrap_dim("softmax", dim, shape());
  return along_dim("softmax", *this, dim, numel() == 0, softmax_values,
                   softmax_gradient);
}

Tensor Tensor::log_softmax(int64_t dim, SoftmaxOptions options) const {
  if (options.dtype) {
    return to(*options.dtype).log_softmax(dim);
  }
  check_floating("log_softmax", *this);
  const size_t d = wrap_dim("log_softmax", dim, shape());
  return along_dim("log_softmax", *this, dim, numel() == 0 && shape()[d] == 0,
                   log_softmax_values, log_softmax_gradient);
}

Tensor Tensor::logsumexp(const Dims& dims, bool keepdim) const {
  if (!is_floating(array_of(*this, "logsumexp").dtype())) {
    return to(get_default_dtype()).logsumexp(dims, keepdim);
  }
  return in_float32("logsumexp", *this, [&](const Tensor& x) {
    if (x.numel() == 0) {
      return x.sum(dims, keepdim).log();
    }
    const Tensor peak = x.detach().amax(dims, true);
    const Tensor shift = where(peak.abs() == INFINITY, 0, peak);
    const Tensor total = (x - shift).exp().sum(dims, keepdim);
    return total.log() + shift.reshape(total.shape());
  });
}

}  // namespace tandem
