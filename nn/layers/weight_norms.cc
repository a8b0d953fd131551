// Spectral and weight norm, which compute a weight from other parameters.
#include "autograd/factories.h"
#include "autograd/grad_mode.h"
#include "autograd/op_tools.h"
#include "autograd/ops.h"
#include "nn/normalization.h"
#include "nn/spectral_norm.h"
#include "nn/weight_norm.h"

namespace tandem::nn {

std::pair<Tensor, Tensor> random_singular_vectors(
    const Tensor& weight, const SpectralNormCallOptions& options) {
  if (options.n_power_iterations < 1) {
    fail("SpectralNorm: n_power_iterations must be positive, but is ",
         options.n_power_iterations);
  }
  const Shape shape =
      weight.detach().transpose(0, options.dim).flatten(1).shape();
  const auto draw = [&](int64_t size) {
    return normalize(randn({size}, {weight.dtype(), weight.device()}),
                     {.dim = 0, .eps = options.eps});
  };
  return {draw(shape[0]), draw(shape[1])};
}

Tensor spectral_norm(const Tensor& weight, const Tensor& u, const Tensor& v,
                     const SpectralNormCallOptions& options) {
  const Tensor matrix = weight.transpose(0, options.dim).flatten(1);
  if (u.shape() != Shape{matrix.size(0)} ||
      v.shape() != Shape{matrix.size(1)}) {
    fail("spectral_norm: u ", u.shape(), " and v ", v.shape(),
         " must be vectors that fit the matrix ", matrix.shape());
  }
  for (int64_t i = 0; i < options.n_power_iterations; ++i) {
    const NoGradGuard no_grad;
    v.copy_(normalize(matmul(u, matrix), {.dim = 0, .eps = options.eps}));
    u.copy_(normalize(matmul(matrix, v), {.dim = 0, .eps = options.eps}));
  }
  // Copies, because a second call may come before this one's backward pass.
  return weight / (u.clone() * matmul(matrix, v.clone())).sum();
}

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
