// More distributions with a location and a scale, like Normal.
#pragma once

#include <utility>

#include "nn/distributions/continuous.h"

namespace tandem::distributions {

// What they share. Its samples come from icdf().
class LocationScale : public Distribution {
 public:
  const Tensor& loc() const { return loc_; }
  const Tensor& scale() const { return scale_; }

  bool has_rsample() const override { return true; }
  Tensor mode() const override { return loc_; }

 protected:
  LocationScale(const char* name, const TensorOrScalar& loc,
                const TensorOrScalar& scale, DistributionOptions options);

  Tensor draw(const Shape& shape) const override;
  Tensor standardized(const Tensor& value) const;

 private:
  LocationScale(const char* name, const std::pair<Tensor, Tensor>& both,
                DistributionOptions options);

  Tensor loc_, scale_;
};

class Laplace : public LocationScale {
 public:
  Laplace(const TensorOrScalar& loc, const TensorOrScalar& scale,
          DistributionOptions options = {})
      : LocationScale("Laplace", loc, scale, options) {}

  Tensor log_prob(const Tensor& value) const override;
  Tensor cdf(const Tensor& value) const override;
  Tensor icdf(const Tensor& probability) const override;
  Tensor entropy() const override;
  Tensor mean() const override { return loc(); }
  Tensor variance() const override;
};

class Gumbel : public LocationScale {
 public:
  Gumbel(const TensorOrScalar& loc, const TensorOrScalar& scale,
         DistributionOptions options = {})
      : LocationScale("Gumbel", loc, scale, options) {}

  Tensor log_prob(const Tensor& value) const override;
  Tensor cdf(const Tensor& value) const override;
  Tensor icdf(const Tensor& probability) const override;
  Tensor entropy() const override;
  Tensor mean() const override;
  Tensor variance() const override;
};

class Cauchy : public LocationScale {
 public:
  Cauchy(const TensorOrScalar& loc, const TensorOrScalar& scale,
         DistributionOptions options = {})
      : LocationScale("Cauchy", loc, scale, options) {}

  Tensor log_prob(const Tensor& value) const override;
  Tensor cdf(const Tensor& value) const override;
  Tensor icdf(const Tensor& probability) const override;
  Tensor entropy() const override;
  Tensor mean() const override;      // NaN.
  Tensor variance() const override;  // Infinite.
};

// The exponential of a Normal with this location and scale.
class LogNormal : public LocationScale {
 public:
  LogNormal(const TensorOrScalar& loc, const TensorOrScalar& scale,
            DistributionOptions options = {})
      : LocationScale("LogNormal", loc, scale, options) {}

  Normal base_dist() const {
    return {loc(), scale(), {.validate_args = false}};
  }

  Tensor log_prob(const Tensor& value) const override;
  Tensor cdf(const Tensor& value) const override;
  Tensor icdf(const Tensor& probability) const override;
  Tensor entropy() const override;
  Tensor mean() const override;
  Tensor mode() const override;
  Tensor variance() const override;

 private:
  Tensor draw(const Shape& shape) const override;
  Tensor log_of(const Tensor& value) const;
};

}  // namespace tandem::distributions
