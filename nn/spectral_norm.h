// Spectral normalisation (Miyato et al., 2018): a layer whose weight is divided
// by its largest singular value.
//
//   nn::Sequential critic(nn::SpectralNorm(nn::Conv2d(3, 64, 4)), ...);
//
// The state's keys are those of torch.nn.utils.spectral_norm: weight_orig,
// weight_u and weight_v. It also loads those of parametrizations.spectral_norm.
// The member `weight` is weight_orig.
#pragma once

#include <concepts>
#include <cstdint>
#include <utility>

#include "nn/conv.h"
#include "nn/module_access.h"

namespace tandem::nn {

struct SpectralNormOptions {
  int64_t n_power_iterations = 1;  // For each call, in training.
  double eps = 1e-12;
};

struct SpectralNormCallOptions {
  int64_t n_power_iterations = 1;  // 0 leaves `u` and `v` as they are.
  double eps = 1e-12;
  int64_t dim = 0;  // The dimension that makes the rows of the matrix.
};

// Divides `weight`, viewed as a matrix, by its largest singular value. `u` and
// `v` estimate the singular vectors; power iteration updates them in place.
Tensor spectral_norm(const Tensor& weight, const Tensor& u, const Tensor& v,
                     const SpectralNormCallOptions& options = {});

// Random unit vectors, the initial `u` and `v` for spectral_norm().
std::pair<Tensor, Tensor> random_singular_vectors(
    const Tensor& weight, const SpectralNormCallOptions& options = {});

// `L` is Linear, Embedding or a convolution.
template <std::derived_from<Layer> L>
class SpectralNorm : public L {
 public:
  explicit SpectralNorm(L layer, const SpectralNormOptions& options = {})
      : L(std::move(layer)),
        call_{options.n_power_iterations, options.eps, kTransposed ? 1 : 0} {
    using Access = internal::ModuleAccess;
    const auto [u, v] = random_singular_vectors(this->weight, call_);
    this->add_buffer("u", &SpectralNorm::u_, u);
    this->add_buffer("v", &SpectralNorm::v_, v);
    Access::move_entry(*this, "weight", "weight_orig",
                       "parametrizations.weight.original");
    Access::move_entry(*this, "u", "weight_u", "parametrizations.weight.0._u");
    Access::move_entry(*this, "v", "weight_v", "parametrizations.weight.0._v");
    Access::wrap_constructor<SpectralNorm, L>(*this, options);
  }

  Tensor forward(const Tensor& input) const override {
    const SpectralNormCallOptions call{
        this->is_training() ? call_.n_power_iterations : 0, call_.eps,
        call_.dim};
    return this->forward_with(input, spectral_norm(this->weight, u_, v_, call));
  }

 private:
  static constexpr bool kTransposed = std::derived_from<L, ConvTranspose1d> ||
                                      std::derived_from<L, ConvTranspose2d>;

  SpectralNormCallOptions call_;
  Tensor u_, v_;
};

}  // namespace tandem::nn
