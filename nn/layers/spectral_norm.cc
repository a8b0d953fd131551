#include "nn/spectral_norm.h"

#include "autograd/factories.h"
#include "autograd/grad_mode.h"
#include "autograd/ops.h"
#include "nn/normalization.h"
#include "tensor/fail.h"

namespace tandem::internal {
namespace {

Tensor as_matrix(const Tensor& weight, int64_t dim) {
  return weight.transpose(0, dim).flatten(1);
}

}  // namespace

PowerIteration::PowerIteration(const Tensor& weight, int64_t dim,
                               const nn::SpectralNormOptions& options)
    : dim(dim), options(options) {
  if (options.n_power_iterations < 1) {
    fail("SpectralNorm: n_power_iterations must be positive, but is ",
         options.n_power_iterations);
  }
  const Shape shape = as_matrix(weight.detach(), dim).shape();
  const TensorOptions like{weight.dtype(), weight.device()};
  u = nn::normalize(randn({shape[0]}, like), {.dim = 0, .eps = options.eps});
  v = nn::normalize(randn({shape[1]}, like), {.dim = 0, .eps = options.eps});
}

Tensor PowerIteration::normalized(const Tensor& weight, bool iterate) const {
  const Tensor matrix = as_matrix(weight, dim);
  for (int64_t i = 0; iterate && i < options.n_power_iterations; ++i) {
    const NoGradGuard no_grad;
    v.copy_(nn::normalize(matmul(u, matrix), {.dim = 0, .eps = options.eps}));
    u.copy_(nn::normalize(matmul(matrix, v), {.dim = 0, .eps = options.eps}));
  }
  // Copies, because a second call may come before this one's backward pass.
  return weight / (u.clone() * matmul(matrix, v.clone())).sum();
}

}  // namespace tandem::internal
