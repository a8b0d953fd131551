#include "nn/distributions/distribution.h"

#include <algorithm>

#include "autograd/grad_mode.h"
#include "autograd/tape/tensor_impl.h"
#include "nn/distributions/parameters.h"
#include "tensor/fail.h"

namespace tandem::distributions {

using internal::fail, internal::fail_as;

Tensor Distribution::sample(const Shape& sample_shape) const {
  const NoGradGuard no_grad;
  return draw(extended(sample_shape));
}

Tensor Distribution::rsample(const Shape& sample_shape) const {
  if (!has_rsample()) {
    fail_as<NoFormulaError>(
        name_, ": its samples have no gradient, so it has no rsample(); ",
        "use sample() and log_prob()");
  }
  return draw(extended(sample_shape));
}

Tensor Distribution::cdf(const Tensor&) const { fail_to_give("cdf"); }
Tensor Distribution::icdf(const Tensor&) const { fail_to_give("icdf"); }
Tensor Distribution::entropy() const { fail_to_give("entropy"); }
Tensor Distribution::mean() const { fail_to_give("mean"); }
Tensor Distribution::mode() const { fail_to_give("mode"); }
Tensor Distribution::variance() const { fail_to_give("variance"); }
Tensor Distribution::stddev() const { return variance().sqrt(); }

Shape Distribution::check_shape_of(const Tensor& value) const {
  const Shape& shape = internal::array_of(value, name_).shape();
  if (shape.size() >= event_shape_.size()) {
    const auto* event = shape.end() - event_shape_.size();
    const std::optional<Shape> both =
        internal::common_shape({shape.begin(), event}, batch_shape_);
    if (both && Shape(event, shape.end()) == event_shape_) {
      return *both;
    }
  }
  fail_as<DataError>(name_, ": a value ", shape,
                     " does not fit the batch shape ", batch_shape_,
                     " and the event shape ", event_shape_);
}

Shape Distribution::extended(const Shape& sample_shape) const {
  if (std::ranges::any_of(sample_shape, [](int64_t n) { return n < 0; })) {
    fail(name_, ": the sample shape ", sample_shape, " has a negative size");
  }
  Shape shape = sample_shape;
  for (const Shape* part : {&batch_shape_, &event_shape_}) {
    for (const int64_t size : *part) {
      shape.push_back(size);
    }
  }
  internal::check_shape(name_, shape);
  return shape;
}

void Distribution::fail_to_give(const char* what) const {
  fail_as<NoFormulaError>(name_, ": there is no formula for its ", what,
                          "; estimate that from samples");
}

}  // namespace tandem::distributions
