// Weight normalisation (Salimans and Kingma, 2016): a layer whose weight is
// g v / |v|, so that its length and its direction are learned apart.
//
//   nn::WeightNorm conv(nn::Conv1d(80, 512, 7));
//
// The state's keys are parametrizations.weight.original0 for g and original1
// for v. It also loads PyTorch's older weight_g and weight_v. The member
// `weight` is v.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <utility>

#include "nn/module_access.h"

namespace tandem::nn {

struct WeightNormOptions {
  // Each slice along `dim` has its own norm. nullopt: one norm for the tensor.
  std::optional<int64_t> dim = 0;
};

// The length |v| of each slice, in a shape that broadcasts against `v`.
Tensor norm_except_dim(const Tensor& v, WeightNormOptions options = {});

// g v / |v|.
Tensor weight_norm(const Tensor& v, const Tensor& g,
                   WeightNormOptions options = {});

// `L` is Linear, Embedding or a convolution.
template <std::derived_from<Layer> L>
class WeightNorm : public L {
 public:
  explicit WeightNorm(L layer, WeightNormOptions options = {})
      : L(std::move(layer)), options_(options) {
    this->check_members();  // The weight may have just been assigned.
    this->add_parameter("weight_g", &WeightNorm::weight_g,
                        norm_except_dim(this->weight.detach(), options));
    weight_g.requires_grad_(this->weight.requires_grad());
    Access::move_entry(*this, "weight_g", kLength, "weight_g");
    Access::move_entry(*this, "weight", kDirection, "weight_v");
    Access::wrap_constructor<WeightNorm, L>(*this, options);
  }

  Tensor forward(const Tensor& input) const override {
    return this->forward_with(input, effective_weight());
  }

  // The weight that forward() uses: g v / |v|, or `weight` after remove().
  Tensor effective_weight() const {
    return weight_g.defined() ? weight_norm(this->weight, weight_g, options_)
                              : this->weight;
  }

  // PyTorch's remove_weight_norm: folds g into a new `weight` parameter. The
  // layer then acts as a plain L, with the same results.
  void remove() {
    if (weight_g.defined()) {
      const Tensor folded = effective_weight().detach();
      const bool learns = this->weight.requires_grad();
      Access::remove_entry(*this, kLength);
      Access::move_entry(*this, kDirection, "weight");
      this->set_parameter("weight", folded);
      folded.requires_grad_(learns);
    }
  }

  Tensor weight_g;

 private:
  using Access = internal::ModuleAccess;
  static constexpr const char* kLength = "parametrizations.weight.original0";
  static constexpr const char* kDirection = "parametrizations.weight.original1";

  void catch_up_with(const Module& original) override {
    if (!static_cast<const WeightNorm&>(original).weight_g.defined()) {
      remove();
    }
  }

  WeightNormOptions options_;
};

}  // namespace tandem::nn
