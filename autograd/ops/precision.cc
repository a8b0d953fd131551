#include "autograd/ops/precision.h"

namespace tandem::internal {

bool is_half(const Tensor& x) { return x.defined() && is_half(x.dtype()); }

Tensor widened(const Tensor& x) {
  return is_half(x) ? x.to(DType::kFloat32) : x;
}

Tensor rounded(const Tensor& result, DType dtype) {
  return is_autocast_enabled() || result.dtype() != DType::kFloat32 ||
                 !is_half(dtype)
             ? result
             : result.to(dtype);
}

Tensor raised(const Tensor& x) {
  return is_autocast_enabled() ? widened(x) : x;
}

Tensor lowered(const Tensor& x) {
  return is_autocast_enabled() && x.defined() &&
                 widened(x.dtype()) == DType::kFloat32
             ? x.to(get_autocast_dtype())
             : x;
}

}  // namespace tandem::internal
