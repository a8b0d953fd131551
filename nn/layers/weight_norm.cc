#include "nn/weight_norm.h"

#include "autograd/op_tools.h"

namespace tandem::nn {

Tensor norm_except_dim(const Tensor& v, WeightNormOptions options) {
  const std::optional<int64_t> dim = options.dim;
  if (!dim || *dim == -1) {  // PyTorch reads -1 as none too.
    return v.norm();
  }
  if (*dim < -v.dim() || *dim >= v.dim()) {
    fail("weight_norm: dim ", *dim, " is out of range for weight ", v.shape());
  }
  Shape others;
  for (int64_t d = 0; d < v.dim(); ++d) {
    if (d != *dim && d != *dim + v.dim()) {
      others.push_back(d);
    }
  }
  return others.empty() ? v.abs() : v.norm(2, others, true);
}

Tensor weight_norm(const Tensor& v, const Tensor& g,
                   WeightNormOptions options) {
  return v.mul(g.div(norm_except_dim(v, options)));
}

}  // namespace tandem::nn
