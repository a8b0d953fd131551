#include "nn/distributions/location_scale.h"

#include <cmath>
#include <numbers>

#include "autograd/factories.h"
#include "autograd/op_tools.h"
#include "autograd/ops.h"
#include "nn/distributions/parameters.h"

namespace tandem::distributions {

using std::numbers::egamma, std::numbers::pi;

LocationScale::LocationScale(const char* name, const TensorOrScalar& loc,
                             const TensorOrScalar& scale,
                             DistributionOptions options)
    : LocationScale(name, internal::broadcast_parameters(name, loc, scale),
                    options) {}

LocationScale::LocationScale(const char* name,
                             const std::pair<Tensor, Tensor>& both,
                             DistributionOptions options)
    : Distribution(name, both.first.shape(), {}, options),
      loc_(both.first),
      scale_(both.second) {
  if (validates()) {
    check_all("a distribution's loc is NaN", ~loc_.isnan());
    check_all("a distribution's scale is not positive", scale_ > 0);
  }
}

Tensor LocationScale::draw(const Shape& shape) const {
  return icdf(internal::open_uniform(shape, loc_)).to(loc_.dtype());
}

Tensor LocationScale::standardized(const Tensor& value) const {
  check_shape_of(value);
  if (validates()) {
    check_all("the value given to a distribution is NaN", ~value.isnan());
  }
  return (value - loc_) / scale_;
}

Tensor Laplace::log_prob(const Tensor& value) const {
  return -standardized(value).abs() - (2 * scale()).log();
}

Tensor Laplace::cdf(const Tensor& value) const {
  const Tensor z = standardized(value);
  return (1 - z.sign() * (-z.abs()).expm1()) / 2;
}

Tensor Laplace::icdf(const Tensor& probability) const {
  const Tensor centered = 2 * probability - 1;
  return loc() - scale() * centered.sign() * (-centered.abs()).log1p();
}

Tensor Laplace::entropy() const { return (2 * scale()).log() + 1; }
Tensor Laplace::variance() const { return 2 * scale().square(); }

Tensor Gumbel::log_prob(const Tensor& value) const {
  const Tensor z = standardized(value);
  return -z - (-z).exp() - scale().log();
}

Tensor Gumbel::cdf(const Tensor& value) const {
  return (-(-standardized(value)).exp()).exp();
}

Tensor Gumbel::icdf(const Tensor& probability) const {
  return loc() - scale() * (-probability.log()).log();
}

Tensor Gumbel::entropy() const { return scale().log() + (1 + egamma); }
Tensor Gumbel::mean() const { return loc() + scale() * egamma; }
Tensor Gumbel::variance() const { return scale().square() * (pi * pi / 6); }

Tensor Cauchy::log_prob(const Tensor& value) const {
  return -standardized(value).square().log1p() - (pi * scale()).log();
}

Tensor Cauchy::cdf(const Tensor& value) const {
  const Tensor z = standardized(value);
  return atan2(z, z.new_ones({})) / pi + 0.5;
}

Tensor Cauchy::icdf(const Tensor& probability) const {
  return loc() + scale() * ((probability - 0.5) * pi).tan();
}

Tensor Cauchy::entropy() const { return (4 * pi * scale()).log(); }
Tensor Cauchy::mean() const { return full_like(loc(), NAN); }
Tensor Cauchy::variance() const { return full_like(loc(), INFINITY); }

Tensor LogNormal::draw(const Shape& shape) const {
  return base_dist().rsample(sample_shape_in(shape)).exp();
}

Tensor LogNormal::log_of(const Tensor& value) const {
  check_shape_of(value);
  if (validates()) {
    check_all("LogNormal: the value is not positive", value > 0);
  }
  return value.log();
}

Tensor LogNormal::log_prob(const Tensor& value) const {
  const Tensor x = log_of(value);
  return base_dist().log_prob(x) - x;
}

Tensor LogNormal::cdf(const Tensor& value) const {
  return base_dist().cdf(check_defined("LogNormal", value).log());
}

Tensor LogNormal::icdf(const Tensor& probability) const {
  return base_dist().icdf(probability).exp();
}

Tensor LogNormal::entropy() const { return base_dist().entropy() + loc(); }
Tensor LogNormal::mean() const { return (loc() + scale().square() / 2).exp(); }
Tensor LogNormal::mode() const { return (loc() - scale().square()).exp(); }
Tensor LogNormal::variance() const {
  return scale().square().expm1() * mean().square();
}

}  // namespace tandem::distributions
