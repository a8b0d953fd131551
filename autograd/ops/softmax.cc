// softmax and its kin. Each subtracts the maximum, so that exp cannot overflow.
#include <cmath>

#include "autograd/ops.h"
#include "autograd/ops/checks.h"
#include "autograd/tape/tensor_impl.h"

namespace tandem {

using internal::array_of;
using internal::check_floating;

Tensor Tensor::softmax(int64_t dim) const {
  check_floating("softmax", *this);
  internal::wrap_dim("softmax", dim, shape());
  if (numel() == 0) {
    return clone();
  }
  const Tensor powers = (*this - detach().amax(dim, true)).exp();
  return powers / powers.sum(dim, true);
}

Tensor Tensor::log_softmax(int64_t dim) const {
  check_floating("log_softmax", *this);
  const size_t d = internal::wrap_dim("log_softmax", dim, shape());
  if (numel() == 0 && shape()[d] == 0) {
    return clone();
  }
  const Tensor shifted = *this - detach().amax(dim, true);
  return shifted - shifted.exp().sum(dim, true).log();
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
