// Reductions that are formulas over those of reductions.cc.
#include <algorithm>
#include <cmath>

#include "autograd/ops.h"
#include "autograd/ops/gather.h"
#include "autograd/ops/primitives.h"
#include "autograd/tape/tensor_impl.h"
#include "tensor/fail.h"
#include "tensor/warnings.h"

namespace tandem {
namespace {

using internal::array_of;
using internal::check_floating;

// Reverses the order of values, and undoes itself. For integers, negation would
// overflow.
Tensor mirrored(const char* op, const Tensor& x) {
  const DType dtype = array_of(x, op).dtype();
  return internal::is_floating(dtype) ? -x
         : dtype == DType::kBool      ? x.logical_not()
                                      : -1 - x;
}

// Unlike amax, it sends the whole gradient to the one element.
Extrema at_indices(const Tensor& x, int64_t dim, const Tensor& indices,
                   bool keepdim) {
  const Tensor values = internal::gather_in_range(x, dim, indices);
  return keepdim ? Extrema{values, indices}
                 : Extrema{values.squeeze(dim), indices.squeeze(dim)};
}

// The root of `power`, with a gradient of 0 at 0.
Tensor root(const Tensor& power, double degree) {
  const Tensor is_zero = power == 0;
  const Tensor safe = where(is_zero, 1, power);
  return where(is_zero, 0, degree == 2 ? safe.sqrt() : safe.pow(1 / degree));
}

Tensor variance(const char* op, const Tensor& x, const Dims& dims,
                const VarOptions& options) {
  check_floating(op, x);
  const Tensor squares =
      (x - x.mean(dims, true)).square().sum(dims, options.keepdim);
  const int64_t count = x.numel() / std::max<int64_t>(squares.numel(), 1);
  if (count <= options.correction) {
    internal::warn(
        internal::concat(op, ": degrees of freedom"),
        internal::concat(op, ": a correction of ", options.correction,
                         " leaves no degrees of freedom among ", count,
                         " values of shape ", x.shape(),
                         ", so the result is not finite"));
  }
  return squares / std::max(count - options.correction, 0.0);
}

}  // namespace

Tensor Tensor::amin() const { return amin(Dims()); }
Tensor Tensor::amin(const Dims& dims, bool keepdim) const {
  return mirrored("amin", mirrored("amin", *this).amax(dims, keepdim));
}

Tensor Tensor::argmax() const { return flatten().argmax(0); }
Tensor Tensor::argmin() const { return flatten().argmin(0); }
Tensor Tensor::argmin(int64_t dim, bool keepdim) const {
  return mirrored("argmin", detach()).argmax(dim, keepdim);
}

Tensor Tensor::max() const { return amax(); }
Tensor Tensor::min() const { return amin(); }
Extrema Tensor::max(int64_t dim, bool keepdim) const {
  return at_indices(*this, dim, argmax(dim, true), keepdim);
}
Extrema Tensor::min(int64_t dim, bool keepdim) const {
  return at_indices(*this, dim, argmin(dim, true), keepdim);
}

Tensor Tensor::var(const Dims& dims, const VarOptions& options) const {
  return variance("var", *this, dims, options);
}

Tensor Tensor::std(const Dims& dims, const VarOptions& options) const {
  return root(variance("std", *this, dims, options), 2);
}

Tensor Tensor::norm(double p, const Dims& dims, bool keepdim) const {
  check_floating("norm", *this);
  if (!(p >= 1)) {
    internal::fail("norm: p must be at least 1, but is ", p);
  }
  if (p == 1) {
    return abs().sum(dims, keepdim);
  }
  if (std::isinf(p)) {
    return abs().amax(dims, keepdim);
  }
  return root((p == 2 ? square() : abs().pow(p)).sum(dims, keepdim), p);
}

Tensor Tensor::softmax(int64_t dim) const {
  check_floating("softmax", *this);
  internal::wrap_dim("softmax", dim, shape());
  if (numel() == 0) {
    return clone();
  }
  const Tensor powers = (*this - detach().amax(dim, true)).exp();
  return powers / powers.sum(dim, true);
}

Tensor Tensor::logsumexp(const Dims& dims, bool keepdim) const {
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
