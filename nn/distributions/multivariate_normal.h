// A normal distribution over vectors whose coordinates are correlated:
//
//   MultivariateNormal(mean, {.covariance_matrix = covariance})
#pragma once

#include "nn/distributions/distribution.h"

namespace tandem::distributions {

// Give one of the three matrices, [..., N, N].
struct MultivariateNormalOptions {
  Tensor covariance_matrix;
  Tensor precision_matrix;  // Its inverse.
  Tensor scale_tril;        // Its Cholesky factor, which is the cheapest.
  bool validate_args = true;
};

class MultivariateNormal : public Distribution {
 public:
  MultivariateNormal(const Tensor& loc,
                     const MultivariateNormalOptions& options);

  const Tensor& loc() const { return loc_; }
  // It has the batch of the matrix that was given, which may be smaller.
  const Tensor& unbroadcast_scale_tril() const { return tril_; }
  Tensor scale_tril() const { return for_each(tril_); }
  Tensor covariance_matrix() const;
  Tensor precision_matrix() const;

  bool has_rsample() const override { return true; }
  Tensor log_prob(const Tensor& value) const override;
  Tensor entropy() const override;
  Tensor mean() const override { return loc_; }
  Tensor mode() const override { return loc_; }
  Tensor variance() const override;

 private:
  Tensor draw(const Shape& shape) const override;
  Tensor for_each(const Tensor& matrices) const;

  Tensor loc_, tril_;
};

}  // namespace tandem::distributions
