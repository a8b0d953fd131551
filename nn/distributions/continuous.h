// Distributions over real numbers. Their parameters are numbers, or tensors
// that broadcast to the batch shape.
#pragma once

#include <utility>

#include "nn/distributions/distribution.h"

namespace tandem::distributions {

class Normal : public Distribution {
 public:
  // `scale` is the standard deviation.
  Normal(const TensorOrScalar& loc, const TensorOrScalar& scale,
         DistributionOptions options = {});

  const Tensor& loc() const { return loc_; }
  const Tensor& scale() const { return scale_; }

  bool has_rsample() const override { return true; }
  Tensor log_prob(const Tensor& value) const override;
  Tensor cdf(const Tensor& value) const override;
  Tensor icdf(const Tensor& probability) const override;
  Tensor entropy() const override;
  Tensor mean() const override { return loc_; }
  Tensor mode() const override { return loc_; }
  Tensor variance() const override { return scale_.square(); }
  Tensor stddev() const override { return scale_; }

 private:
  Normal(const std::pair<Tensor, Tensor>& both, DistributionOptions options);

  Tensor draw(const Shape& shape) const override;
  Tensor standardized(const Tensor& value) const;

  Tensor loc_, scale_;
};

// Over [low, high).
class Uniform : public Distribution {
 public:
  Uniform(const TensorOrScalar& low, const TensorOrScalar& high,
          DistributionOptions options = {});

  const Tensor& low() const { return low_; }
  const Tensor& high() const { return high_; }

  bool has_rsample() const override { return true; }
  Tensor log_prob(const Tensor& value) const override;
  Tensor cdf(const Tensor& value) const override;
  Tensor icdf(const Tensor& probability) const override;
  Tensor entropy() const override;
  Tensor mean() const override;
  Tensor mode() const override;  // NaN.
  Tensor variance() const override;

 private:
  Uniform(const std::pair<Tensor, Tensor>& both, DistributionOptions options);

  Tensor draw(const Shape& shape) const override;
  void check(const Tensor& value) const;

  Tensor low_, high_;
};

struct SampleAndLogProb {
  Tensor value, log_prob;
};

// The tanh of a Normal, for actions in (-1, 1), as in Soft Actor-Critic
// (Haarnoja et al., 2018). It is PyTorch's
// TransformedDistribution(Normal(loc, scale), TanhTransform()).
class TanhNormal : public Distribution {
 public:
  TanhNormal(const TensorOrScalar& loc, const TensorOrScalar& scale,
             DistributionOptions options = {})
      : TanhNormal(Normal(loc, scale, options), options) {}

  const Normal& base_dist() const { return base_; }
  Tensor median() const { return base_.loc().tanh(); }  // The greedy action.

  bool has_rsample() const override { return true; }
  // -1 and 1 count as the numbers just inside, so that the result is finite.
  Tensor log_prob(const Tensor& value) const override;
  Tensor cdf(const Tensor& value) const override;
  Tensor icdf(const Tensor& probability) const override;

  // Prefer this for training. In float32 the tanh of anything above 9 is 1, so
  // log_prob() cannot tell what was drawn, and this can.
  SampleAndLogProb rsample_and_log_prob(const Shape& sample_shape = {}) const;

 private:
  TanhNormal(const Normal& base, DistributionOptions options)
      : Distribution("TanhNormal", base.batch_shape(), {}, options),
        base_(base) {}

  Tensor draw(const Shape& shape) const override;
  Tensor unsquashed(const Tensor& value) const;
  Tensor log_prob_of_tanh(const Tensor& x) const;

  Normal base_;
};

}  // namespace tandem::distributions
