// softmax and its kin. Each subtracts the maximum, so that exp cannot overflow.
// The gradients in closed form need only the result, as PyTorch's do.
#include <array>
#include <cmath>
#include <span>

#include "autograd/ops.h"
#include "autograd/ops/checks.h"
#include "autograd/ops/closed_form.h"
#include "autograd/ops/precision.h"
#include "autograd/ops/shape/views.h"
#include "autograd/tape/tensor_impl.h"
#include "tensor/core/apply.h"
#include "tensor/runtime/recorder.h"

namespace tandem {

using internal::array_of;
using internal::check_floating;
using internal::JointTerms;
using internal::Op;
using internal::TensorList;

namespace {

TensorList softmax_gradient(const JointTerms& t) {
  const Tensor &g = t.g[0], &y = t.outputs[0];
  return {(g - (g * y).sum(t.attributes.as<int64_t>(), true)) * y};
}

TensorList log_softmax_gradient(const JointTerms& t) {
  const Tensor total = t.g[0].sum(t.attributes.as<int64_t>(), true);
  return {t.g[0] - t.outputs[0].exp() * total};
}

// op(temporary, other), under no-grad. Eagerly it takes the temporary's memory,
// as a plan would of its own accord.
Tensor consuming(Op op, const Tensor& temporary, const Tensor& other = {}) {
  const internal::Array& array = array_of(temporary);
  const internal::Array result =
      internal::current_recorder() == nullptr
          ? array
          : internal::Array::blank(array.layout(), array.dtype(),
                                   array.device());
  const std::array<internal::Operand, 2> inputs{
      array, other.defined() ? array_of(other) : array};
  internal::apply({op, array.dtype(),
                   std::span(inputs).first(other.defined() ? 2 : 1), result});
  return internal::wrap(result);
}

Tensor along_dim(const char* name, const Tensor& x, int64_t dim,
                 TensorList (*gradient)(const JointTerms&),
                 absl::FunctionRef<Tensor()> forward) {
  return internal::with_closed_form(
      name, {x}, {internal::reads_result(0), gradient},
      internal::Attributes::of(dim),
      [&] { return TensorList{internal::shown_contiguous(forward())}; })[0];
}

}  // namespace

Tensor Tensor::softmax(int64_t dim) const {
  if (internal::is_half(*this)) {
    return internal::rounded(internal::widened(*this).softmax(dim), dtype());
  }
  check_floating("softmax", *this);
  internal::wrap_dim("softmax", dim, shape());
  if (numel() == 0) {
    return clone();
  }
  return along_dim("softmax", *this, dim, softmax_gradient, [&] {
    const Tensor powers = consuming(Op::kExp, *this - amax(dim, true));
    return consuming(Op::kMul, powers, 1 / powers.sum(dim, true));
  });
}

Tensor Tensor::log_softmax(int64_t dim) const {
  if (internal::is_half(*this)) {
    return internal::rounded(internal::widened(*this).log_softmax(dim),
                             dtype());
  }
  check_floating("log_softmax", *this);
  const size_t d = internal::wrap_dim("log_softmax", dim, shape());
  if (numel() == 0 && shape()[d] == 0) {
    return clone();
  }
  return along_dim("log_softmax", *this, dim, log_softmax_gradient, [&] {
    const Tensor shifted = *this - amax(dim, true);
    return consuming(Op::kSub, shifted, shifted.exp().sum(dim, true).log());
  });
}

Tensor Tensor::logsumexp(const Dims& dims, bool keepdim) const {
  if (internal::is_half(*this)) {
    return internal::rounded(internal::widened(*this).logsumexp(dims, keepdim),
                             dtype());
  }
  if (!internal::is_floating(array_of(*this, "logsumexp").dtype())) {
    return to(DType::kFloat32).logsumexp(dims, keepdim);
  }
  if (numel() == 0) {
    return sum(dims, keepdim).log();
  }
  const Tensor peak = detach().amax(dims, true);
  const Tensor shift = where(peak.abs() == INFINITY, 0, peak);
  const Tensor total = (*this - shift).exp().sum(dims, keepdim);
  return total.log() + shift.reshape(total.shape());
}

}  // namespace tandem
