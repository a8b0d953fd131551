#include "nn/distributions/transforms.h"

#include <cmath>
#include <numbers>
#include <ranges>

#include "autograd/factories.h"
#include "autograd/ops.h"
#include "nn/activations.h"
#include "nn/distributions/parameters.h"
#include "nn/math/special.h"
#include "tensor/fail.h"

namespace tandem::distributions {
namespace {

Tensor inside_unit_interval(const Tensor& y) {
  return y.clamp(internal::smallest_normal(y.dtype()),
                 1 - internal::epsilon_of(y));
}

}  // namespace

AffineTransform::AffineTransform(const TensorOrScalar& loc,
                                 const TensorOrScalar& scale)
    : Transform{[=](const Tensor& x) { return loc + scale * x; },
                [=](const Tensor& y) { return (y - loc) / scale; },
                [=](const Tensor& x) {
                  return scale.is_tensor()
                             ? scale.tensor().abs().log() + zeros_like(x)
                             : full_like(x, std::log(std::abs(
                                                scale.scalar().to<double>())));
                }} {}

ExpTransform::ExpTransform()
    : Transform{&Tensor::exp, &Tensor::log, [](const Tensor& x) { return x; }} {
}

SigmoidTransform::SigmoidTransform()
    : Transform{
          [](const Tensor& x) { return inside_unit_interval(x.sigmoid()); },
          [](const Tensor& y) {
            const Tensor p = inside_unit_interval(y);
            return p.log() - (-p).log1p();
          },
          [](const Tensor& x) { return -nn::softplus(-x) - nn::softplus(x); }} {
}

// The slope of tanh is 1 - tanh²(x). Its logarithm is written so that it stays
// finite where that rounds to 0.
TanhTransform::TanhTransform()
    : Transform{&Tensor::tanh, &Tensor::atanh, [](const Tensor& x) {
                  return 2 * (std::numbers::ln2 - x - nn::softplus(-2 * x));
                }} {}

Tensor TransformedDistribution::draw(const Shape& shape) const {
  Tensor x = has_rsample() ? base_->rsample(sample_shape_in(shape))
                           : base_->sample(sample_shape_in(shape));
  for (const Transform& transform : transforms_) {
    x = transform(x);
  }
  if (x.shape() != shape) {
    internal::fail("TransformedDistribution: the transforms turn a sample ",
                   shape, " into ", x.shape(),
                   "; expand the base's parameters");
  }
  return x;
}

Tensor TransformedDistribution::log_prob(const Tensor& value) const {
  check_shape_of(value);
  Tensor x = value, stretch = zeros_like(value);
  for (const Transform& transform : std::views::reverse(transforms_)) {
    x = transform.inverse(x);
    stretch = stretch + transform.log_abs_det_jacobian(x);
  }
  return base_->log_prob(x) -
         internal::sum_last(stretch, std::ssize(event_shape()));
}

}  // namespace tandem::distributions
