// Monotonic maps of single numbers, and the distributions of their results:
//
//   TransformedDistribution(Normal(mean, 1),
//                           {TanhTransform(), AffineTransform(0, 2)})
#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "nn/distributions/distribution.h"

namespace tandem::distributions {

// The named ones add only constructors, so a copy of the base loses nothing.
struct Transform {
  Tensor operator()(const Tensor& x) const { return forward(x); }

  std::function<Tensor(const Tensor& x)> forward;
  std::function<Tensor(const Tensor& y)> inverse;
  // log |dy / dx|, where y is forward(x).
  std::function<Tensor(const Tensor& x)> log_abs_det_jacobian;
};

struct AffineTransform : Transform {  // loc + scale x.
  AffineTransform(const TensorOrScalar& loc, const TensorOrScalar& scale);
};

struct ExpTransform : Transform {
  ExpTransform();
};

struct SigmoidTransform : Transform {  // It keeps clear of 0 and 1.
  SigmoidTransform();
};

struct TanhTransform : Transform {
  TanhTransform();
};

// The transforms apply in order, and must keep the shape of a sample.
class TransformedDistribution : public Distribution {
 public:
  template <std::derived_from<Distribution> Base>
  TransformedDistribution(Base base, std::vector<Transform> transforms)
      : Distribution("TransformedDistribution", base.batch_shape(),
                     base.event_shape()),
        base_(std::make_shared<const Base>(std::move(base))),
        transforms_(std::move(transforms)) {}

  const Distribution& base_dist() const { return *base_; }

  bool has_rsample() const override { return base_->has_rsample(); }
  Tensor log_prob(const Tensor& value) const override;

 private:
  Tensor draw(const Shape& shape) const override;

  std::shared_ptr<const Distribution> base_;
  std::vector<Transform> transforms_;
};

}  // namespace tandem::distributions
