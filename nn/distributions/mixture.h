// A choice among components of one kind, which are the last dimension of their
// batch. Five Gaussians on a line are
//
//   MixtureSameFamily(Categorical(ones({5})), Normal(randn({5}), 1))
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <utility>

#include "nn/distributions/discrete.h"

namespace tandem::distributions {

class MixtureSameFamily : public Distribution {
 public:
  template <std::derived_from<Distribution> Components>
  MixtureSameFamily(const Categorical& mixture, Components components)
      : MixtureSameFamily(mixture, std::make_shared<const Components>(
                                       std::move(components))) {}
  MixtureSameFamily(const Categorical& mixture,
                    std::shared_ptr<const Distribution> components);

  const Categorical& mixture_distribution() const { return mixture_; }
  const Distribution& component_distribution() const { return *components_; }

  Tensor log_prob(const Tensor& value) const override;
  Tensor cdf(const Tensor& value) const override;
  Tensor mean() const override;
  Tensor variance() const override;

 private:
  Tensor draw(const Shape& shape) const override;
  int64_t event_dims() const { return std::ssize(event_shape()); }

  Categorical mixture_;
  std::shared_ptr<const Distribution> components_;
};

}  // namespace tandem::distributions

// Its formulas, for components of any origin. What they give has a dimension
// for the K components, and then the `dims` of an event.
namespace tandem::internal {

// The batch shape of a mixture. Throws a DataError if the two do not fit.
Shape mixture_batch(const Shape& of_probs, const Shape& of_components);
Tensor mixture_log_prob(const Tensor& logits, const Tensor& log_probs);
Tensor mixture_mean(const Tensor& probs, const Tensor& means, int64_t dims);
Tensor mixture_variance(const Tensor& probs, const Tensor& means,
                        const Tensor& variances, int64_t dims);
// Picks one of each K samples at random.
Tensor mixture_sample(const Tensor& probs, const Tensor& samples, int64_t dims);

}  // namespace tandem::internal
