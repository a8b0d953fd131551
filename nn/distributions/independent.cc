#include "nn/distributions/independent.h"

#include "nn/distributions/parameters.h"
#include "tensor/fail.h"

namespace tandem::distributions {
namespace {

// Where the base's batch shape is cut in two.
const int64_t* cut_of(const Distribution* base, int64_t dims) {
  if (base == nullptr) {
    internal::fail("Independent: the base distribution is null");
  }
  if (dims < 0 || dims > std::ssize(base->batch_shape())) {
    internal::fail("Independent: cannot take ", dims,
                   " dimensions from the batch shape ", base->batch_shape());
  }
  return base->batch_shape().end() - dims;
}

Shape batch_shape_of(const Distribution* base, int64_t dims) {
  const int64_t* cut = cut_of(base, dims);
  return {base->batch_shape().begin(), cut};
}

Shape event_shape_of(const Distribution* base, int64_t dims) {
  const int64_t* cut = cut_of(base, dims);
  Shape event(cut, base->batch_shape().end());
  for (const int64_t size : base->event_shape()) {
    event.push_back(size);
  }
  return event;
}

}  // namespace

Independent::Independent(std::shared_ptr<const Distribution> base,
                         int64_t reinterpreted_batch_ndims)
    : Distribution("Independent",
                   batch_shape_of(base.get(), reinterpreted_batch_ndims),
                   event_shape_of(base.get(), reinterpreted_batch_ndims)),
      base_(std::move(base)),
      dims_(reinterpreted_batch_ndims) {}

Tensor Independent::draw(const Shape& shape) const {
  const Shape sample_shape = sample_shape_in(shape);
  return has_rsample() ? base_->rsample(sample_shape)
                       : base_->sample(sample_shape);
}

Tensor Independent::log_prob(const Tensor& value) const {
  return internal::sum_last(base_->log_prob(value), dims_);
}

Tensor Independent::entropy() const {
  return internal::sum_last(base_->entropy(), dims_);
}

}  // namespace tandem::distributions
