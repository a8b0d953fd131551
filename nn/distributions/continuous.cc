#include "nn/distributions/continuous.h"

#include <cmath>
#include <numbers>

#include "autograd/factories.h"
#include "autograd/op_tools.h"
#include "autograd/ops.h"
#include "nn/distributions/parameters.h"
#include "nn/distributions/transforms.h"

namespace tandem::distributions {
namespace {

using internal::broadcast_parameters;

constexpr double kLogSqrtTwoPi = 0.9189385332046727;

TensorOptions like(const Tensor& x) { return {x.dtype(), x.device()}; }

}  // namespace

Normal::Normal(const TensorOrScalar& loc, const TensorOrScalar& scale,
               DistributionOptions options)
    : Normal(broadcast_parameters("Normal", loc, scale), options) {}

Normal::Normal(const std::pair<Tensor, Tensor>& both,
               DistributionOptions options)
    : Distribution("Normal", both.first.shape(), {}, options),
      loc_(both.first),
      scale_(both.second) {
  if (validates()) {
    check_all("Normal: loc is NaN", ~loc_.isnan());
    check_all("Normal: scale is not positive", scale_ > 0);
  }
}

Tensor Normal::draw(const Shape& shape) const {
  return loc_ + randn(shape, like(loc_)) * scale_;
}

Tensor Normal::standardized(const Tensor& value) const {
  check_shape_of(value);
  if (validates()) {
    check_all("Normal: the value is NaN", ~value.isnan());
  }
  return (value - loc_) / scale_;
}

Tensor Normal::log_prob(const Tensor& value) const {
  const Tensor z = standardized(value);
  return -0.5 * z.square() - scale_.log() - kLogSqrtTwoPi;
}

Tensor Normal::cdf(const Tensor& value) const {
  return 0.5 * (1 + (standardized(value) / std::numbers::sqrt2).erf());
}

Tensor Normal::icdf(const Tensor& probability) const {
  check_shape_of(probability);
  return loc_ + scale_ * (2 * probability - 1).erfinv() * std::numbers::sqrt2;
}

Tensor Normal::entropy() const { return scale_.log() + (0.5 + kLogSqrtTwoPi); }

Uniform::Uniform(const TensorOrScalar& low, const TensorOrScalar& high,
                 DistributionOptions options)
    : Uniform(broadcast_parameters("Uniform", low, high), options) {}

Uniform::Uniform(const std::pair<Tensor, Tensor>& both,
                 DistributionOptions options)
    : Distribution("Uniform", both.first.shape(), {}, options),
      low_(both.first),
      high_(both.second) {
  if (validates()) {
    check_all("Uniform: low is not below high", low_ < high_);
  }
}

Tensor Uniform::draw(const Shape& shape) const {
  return low_ + rand(shape, like(low_)) * (high_ - low_);
}

void Uniform::check(const Tensor& value) const {
  check_shape_of(value);
  if (validates()) {
    check_all("Uniform: the value is not between low and high",
              (low_ <= value) & (value <= high_));
  }
}

Tensor Uniform::log_prob(const Tensor& value) const {
  check(value);
  const Tensor inside = (low_ <= value) & (value < high_);
  return inside.to(low_.dtype()).log() - entropy();
}

Tensor Uniform::cdf(const Tensor& value) const {
  check(value);
  return ((value - low_) / (high_ - low_)).clamp(0, 1);
}

Tensor Uniform::icdf(const Tensor& probability) const {
  check_shape_of(probability);
  return low_ + probability * (high_ - low_);
}

Tensor Uniform::entropy() const { return (high_ - low_).log(); }
Tensor Uniform::mean() const { return (high_ + low_) / 2; }
Tensor Uniform::mode() const { return full_like(high_, NAN); }
Tensor Uniform::variance() const { return (high_ - low_).square() / 12; }

Tensor TanhNormal::draw(const Shape& shape) const {
  return base_.rsample(sample_shape_in(shape)).tanh();
}

Tensor TanhNormal::unsquashed(const Tensor& value) const {
  check_shape_of(value);
  if (validates()) {
    check_all("TanhNormal: the value is not between -1 and 1",
              value.abs() <= 1);
  }
  const double limit = 1 - internal::epsilon_of(value) / 2;
  return value.clamp(-limit, limit).atanh();
}

Tensor TanhNormal::log_prob_of_tanh(const Tensor& x) const {
  const Tensor log_slope = TanhTransform().log_abs_det_jacobian(x);
  return base_.log_prob(x) - log_slope;
}

Tensor TanhNormal::log_prob(const Tensor& value) const {
  return log_prob_of_tanh(unsquashed(value));
}

Tensor TanhNormal::cdf(const Tensor& value) const {
  const Tensor inside = base_.cdf(unsquashed(value));
  return where(value >= 1, 1, where(value <= -1, 0, inside));
}

Tensor TanhNormal::icdf(const Tensor& probability) const {
  return base_.icdf(probability).tanh();
}

SampleAndLogProb TanhNormal::rsample_and_log_prob(
    const Shape& sample_shape) const {
  const Tensor x = base_.rsample(sample_shape);
  return {x.tanh(), log_prob_of_tanh(x)};
}

}  // namespace tandem::distributions
