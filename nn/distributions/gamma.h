// The gamma distribution, and those that are made from it. All have rsample().
#pragma once

#include <utility>

#include "nn/distributions/distribution.h"

namespace tandem::distributions {

class Exponential : public Distribution {
 public:
  explicit Exponential(const TensorOrScalar& rate,
                       DistributionOptions options = {});

  const Tensor& rate() const { return rate_; }

  bool has_rsample() const override { return true; }
  Tensor log_prob(const Tensor& value) const override;
  Tensor cdf(const Tensor& value) const override;
  Tensor icdf(const Tensor& probability) const override;
  Tensor entropy() const override;
  Tensor mean() const override { return rate_.reciprocal(); }
  Tensor mode() const override { return rate_.new_zeros(batch_shape()); }
  Tensor variance() const override { return mean().square(); }
  Tensor stddev() const override { return mean(); }

 private:
  Exponential(const std::pair<Tensor, Tensor>& both,
              DistributionOptions options);

  Tensor draw(const Shape& shape) const override;
  void check(const Tensor& value) const;

  Tensor rate_;
};

class Gamma : public Distribution {
 public:
  Gamma(const TensorOrScalar& concentration, const TensorOrScalar& rate,
        DistributionOptions options = {});

  const Tensor& concentration() const { return concentration_; }
  const Tensor& rate() const { return rate_; }

  bool has_rsample() const override { return true; }
  Tensor log_prob(const Tensor& value) const override;
  Tensor cdf(const Tensor& value) const override;
  Tensor entropy() const override;
  Tensor mean() const override;
  Tensor mode() const override;
  Tensor variance() const override;

 private:
  Gamma(const std::pair<Tensor, Tensor>& both, DistributionOptions options);

  Tensor draw(const Shape& shape) const override;
  void check(const Tensor& value) const;

  Tensor concentration_, rate_;
};

// Over vectors of probabilities, with a concentration [..., C].
class Dirichlet : public Distribution {
 public:
  explicit Dirichlet(const Tensor& concentration,
                     DistributionOptions options = {});

  const Tensor& concentration() const { return concentration_; }

  bool has_rsample() const override { return true; }
  Tensor log_prob(const Tensor& value) const override;
  Tensor entropy() const override;
  Tensor mean() const override;
  Tensor mode() const override;
  Tensor variance() const override;

  // The logarithm of the density's divisor, and the mean of a sample's.
  Tensor log_normalizer() const;
  Tensor mean_log() const;

 private:
  Tensor draw(const Shape& shape) const override;

  Tensor concentration_;
};

// Over [0, 1]. It is the first coordinate of a Dirichlet of two.
class Beta : public Distribution {
 public:
  Beta(const TensorOrScalar& concentration1,
       const TensorOrScalar& concentration0, DistributionOptions options = {});

  Tensor concentration1() const { return both_.concentration().select(-1, 0); }
  Tensor concentration0() const { return both_.concentration().select(-1, 1); }
  const Dirichlet& as_dirichlet() const { return both_; }

  bool has_rsample() const override { return true; }
  Tensor log_prob(const Tensor& value) const override;
  Tensor entropy() const override { return both_.entropy(); }
  Tensor mean() const override { return both_.mean().select(-1, 0); }
  Tensor mode() const override { return both_.mode().select(-1, 0); }
  Tensor variance() const override { return both_.variance().select(-1, 0); }

 private:
  Beta(const std::pair<Tensor, Tensor>& both, DistributionOptions options);

  Tensor draw(const Shape& shape) const override;

  Dirichlet both_;
};

}  // namespace tandem::distributions
