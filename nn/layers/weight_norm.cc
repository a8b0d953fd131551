#include "nn/weight_norm.h"

#include "tensor/fail.h"

namespace tandem::internal {

Tensor slice_norms(const Tensor& v, std::optional<int64_t> dim) {
  if (!dim || *dim == -1) {  // PyTorch reads -1 as none too.
    return v.norm();
  }
  if (*dim < -v.dim() || *dim >= v.dim()) {
    fail("WeightNorm: dim ", *dim, " is out of range for weight ", v.shape());
  }
  Shape others;
  for (int64_t d = 0; d < v.dim(); ++d) {
    if (d != *dim && d != *dim + v.dim()) {
      others.push_back(d);
    }
  }
  return others.empty() ? v.abs() : v.norm(2, others, true);
}

}  // namespace tandem::internal
