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

namespace tandem {
namespace nn {

struct SpectralNormOptions {
  int64_t n_power_iterations = 1;  // For each call, in training.
  double eps = 1e-12;
};

}  // namespace nn

namespace internal {

// Estimates the singular vectors of a weight whose dimension `dim` makes the
// rows of a matrix.
struct PowerIteration {
  PowerIteration(const Tensor& weight, int64_t dim,
                 const nn::SpectralNormOptions& options);

  Tensor normalized(const Tensor& weight, bool iterate) const;

  int64_t dim;
  nn::SpectralNormOptions options;
  Tensor u, v;
};

}  // namespace internal

namespace nn {

// `L` is Linear, Embedding or a convolution.
template <std::derived_from<Layer> L>
class SpectralNorm : public L {
 public:
  explicit SpectralNorm(L layer, const SpectralNormOptions& options = {})
      : L(std::move(layer)),
        iteration_(this->weight,
                   std::derived_from<L, ConvTranspose1d> ||
                           std::derived_from<L, ConvTranspose2d>
                       ? 1
                       : 0,
                   options) {
    using Access = internal::ModuleAccess;
    this->add_buffer("u", iteration_.u);
    this->add_buffer("v", iteration_.v);
    Access::move_entry(*this, "weight", "weight_orig",
                       "parametrizations.weight.original");
    Access::move_entry(*this, "u", "weight_u", "parametrizations.weight.0._u");
    Access::move_entry(*this, "v", "weight_v", "parametrizations.weight.0._v");
    Access::wrap_constructor<SpectralNorm, L>(*this, options);
  }

  Tensor forward(const Tensor& input) const override {
    return this->forward_with(
        input, iteration_.normalized(this->weight, this->is_training()));
  }

 private:
  internal::PowerIteration iteration_;
};

}  // namespace nn
}  // namespace tandem
