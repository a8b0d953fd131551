#include "nn/distributions/gamma.h"

#include "autograd/factories.h"
#include "autograd/op_tools.h"
#include "autograd/ops.h"
#include "nn/distributions/parameters.h"
#include "nn/math/special.h"

namespace tandem::distributions {
namespace {

using internal::broadcast_parameters;
using internal::expanded;

// The logarithm of base to the exponent, where 0 to the 0 is 1.
Tensor log_power(const Tensor& base, const Tensor& exponent) {
  return exponent * where((exponent == 0) & (base == 0), 1, base).log();
}

}  // namespace

Exponential::Exponential(const TensorOrScalar& rate,
                         DistributionOptions options)
    : Exponential(broadcast_parameters("Exponential", rate, rate), options) {}

Exponential::Exponential(const std::pair<Tensor, Tensor>& both,
                         DistributionOptions options)
    : Distribution("Exponential", both.first.shape(), {}, options),
      rate_(both.first) {
  if (validates()) {
    check_all("Exponential: rate is not positive", rate_ > 0);
  }
}

Tensor Exponential::draw(const Shape& shape) const {
  return icdf(internal::open_uniform(shape, rate_)).to(rate_.dtype());
}

void Exponential::check(const Tensor& value) const {
  check_shape_of(value);
  if (validates()) {
    check_all("Exponential: the value is negative or NaN", value >= 0);
  }
}

Tensor Exponential::log_prob(const Tensor& value) const {
  check(value);
  return rate_.log() - rate_ * value;
}

Tensor Exponential::cdf(const Tensor& value) const {
  check(value);
  return -(-rate_ * value).expm1();
}

Tensor Exponential::icdf(const Tensor& probability) const {
  return -(-probability).log1p() / rate_;
}

Tensor Exponential::entropy() const { return 1 - rate_.log(); }

Gamma::Gamma(const TensorOrScalar& concentration, const TensorOrScalar& rate,
             DistributionOptions options)
    : Gamma(broadcast_parameters("Gamma", concentration, rate), options) {}

Gamma::Gamma(const std::pair<Tensor, Tensor>& both, DistributionOptions options)
    : Distribution("Gamma", both.first.shape(), {}, options),
      concentration_(both.first),
      rate_(both.second) {
  if (validates()) {
    check_all("Gamma: concentration is not positive", concentration_ > 0);
    check_all("Gamma: rate is not positive", rate_ > 0);
  }
}

Tensor Gamma::draw(const Shape& shape) const {
  return (standard_gamma(expanded(concentration_, shape)) / rate_)
      .clamp_min(internal::smallest_normal(rate_.dtype()));
}

void Gamma::check(const Tensor& value) const {
  check_shape_of(value);
  if (validates()) {
    check_all("Gamma: the value is negative or NaN", value >= 0);
  }
}

Tensor Gamma::log_prob(const Tensor& value) const {
  check(value);
  return concentration_ * rate_.log() + log_power(value, concentration_ - 1) -
         rate_ * value - lgamma(concentration_);
}

Tensor Gamma::cdf(const Tensor& value) const {
  check(value);
  return gammainc(concentration_, rate_ * value);
}

Tensor Gamma::entropy() const {
  const Tensor& a = concentration_;
  return a - rate_.log() + lgamma(a) + (1 - a) * digamma(a);
}

Tensor Gamma::mean() const { return concentration_ / rate_; }
Tensor Gamma::mode() const {
  return ((concentration_ - 1) / rate_).clamp_min(0);
}
Tensor Gamma::variance() const { return concentration_ / rate_.square(); }

Dirichlet::Dirichlet(const Tensor& concentration, DistributionOptions options)
    : Distribution("Dirichlet",
                   internal::batch_of_vectors("Dirichlet", concentration),
                   {concentration.defined() && concentration.dim() > 0
                        ? concentration.size(-1)
                        : 0},
                   options),
      concentration_(concentration) {
  if (validates()) {
    check_all("Dirichlet: concentration is not positive", concentration_ > 0);
  }
}

// The ends are left out, since the density may be infinite there.
Tensor Dirichlet::draw(const Shape& shape) const {
  const DType dtype = concentration_.dtype();
  return internal::log_standard_gamma(expanded(concentration_, shape))
      .softmax(-1)
      .clamp(internal::smallest_normal(dtype),
             1 - internal::epsilon_of(concentration_) / 2)
      .to(dtype);
}

Tensor Dirichlet::log_normalizer() const {
  return lgamma(concentration_).sum(-1) - lgamma(concentration_.sum(-1));
}

Tensor Dirichlet::mean_log() const {
  return digamma(concentration_) - digamma(concentration_.sum(-1, true));
}

Tensor Dirichlet::log_prob(const Tensor& value) const {
  check_shape_of(value);
  if (validates()) {
    check_all("Dirichlet: the value is not probabilities that sum to 1",
              (value >= 0) & ((value.sum(-1, true) - 1).abs() < 1e-6));
  }
  return log_power(value, concentration_ - 1).sum(-1) - log_normalizer();
}

Tensor Dirichlet::entropy() const {
  return log_normalizer() - ((concentration_ - 1) * mean_log()).sum(-1);
}

Tensor Dirichlet::mean() const {
  return concentration_ / concentration_.sum(-1, true);
}

// Where every corner is a peak, it is the first, as in PyTorch.
Tensor Dirichlet::mode() const {
  const Tensor excess = (concentration_ - 1).clamp_min(0);
  const Tensor first =
      arange(excess.size(-1), {.device = excess.device()}) == 0;
  return where((concentration_ < 1).all(-1, true), first.to(excess.dtype()),
               excess / excess.sum(-1, true));
}

Tensor Dirichlet::variance() const {
  const Tensor total = concentration_.sum(-1, true);
  return concentration_ * (total - concentration_) /
         (total.square() * (total + 1));
}

Beta::Beta(const TensorOrScalar& concentration1,
           const TensorOrScalar& concentration0, DistributionOptions options)
    : Beta(broadcast_parameters("Beta", concentration1, concentration0),
           options) {}

Beta::Beta(const std::pair<Tensor, Tensor>& both, DistributionOptions options)
    : Distribution("Beta", both.first.shape(), {}, options),
      both_(stack({both.first, both.second}, -1), {.validate_args = false}) {
  if (validates()) {
    check_all("Beta: a concentration is not positive",
              both_.concentration() > 0);
  }
}

Tensor Beta::draw(const Shape& shape) const {
  return both_.rsample(sample_shape_in(shape)).select(-1, 0);
}

Tensor Beta::log_prob(const Tensor& value) const {
  check_shape_of(value);
  if (validates()) {
    check_all("Beta: the value is not between 0 and 1",
              (value >= 0) & (value <= 1));
  }
  return both_.log_prob(stack({value, 1 - value}, -1));
}

}  // namespace tandem::distributions
