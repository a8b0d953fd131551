#include "nn/distributions/mixture.h"

#include "autograd/op_tools.h"
#include "autograd/ops.h"
#include "nn/distributions/parameters.h"

namespace tandem::internal {
namespace {

Tensor with_event_dims(Tensor x, int64_t dims) {
  for (int64_t i = 0; i < dims; ++i) {
    x = x.unsqueeze(-1);
  }
  return x;
}

}  // namespace

Shape mixture_batch(const Shape& of_probs, const Shape& of_components) {
  if (of_probs.empty() || of_components.empty() ||
      of_probs.back() != of_components.back() ||
      !common_shape(of_probs, of_components)) {
    fail_as<DataError>("MixtureSameFamily: the probabilities ", of_probs,
                       " do not fit the components' batch ", of_components);
  }
  return {of_components.begin(), of_components.end() - 1};
}

Tensor mixture_log_prob(const Tensor& logits, const Tensor& log_probs) {
  return (log_probs + logits.log_softmax(-1)).logsumexp(-1);
}

Tensor mixture_mean(const Tensor& probs, const Tensor& means, int64_t dims) {
  return (with_event_dims(probs, dims) * means).sum(-1 - dims);
}

Tensor mixture_variance(const Tensor& probs, const Tensor& means,
                        const Tensor& variances, int64_t dims) {
  const Tensor center = mixture_mean(probs, means, dims).unsqueeze(-1 - dims);
  return mixture_mean(probs, variances + (means - center).square(), dims);
}

Tensor mixture_sample(const Tensor& probs, const Tensor& samples,
                      int64_t dims) {
  const Shape shape = samples.shape();
  const size_t axis = wrap_dim("MixtureSameFamily", -1 - dims, shape);
  const distributions::Categorical choice(
      {.probs = expanded(probs, {shape.begin(), shape.begin() + axis + 1}),
       .validate_args = false});
  const Tensor picks = with_event_dims(choice.sample(), dims + 1);
  return gather_in_range(samples, -1 - dims,
                         picks.expand_as(samples.narrow(-1 - dims, 0, 1)))
      .squeeze(-1 - dims);
}

}  // namespace tandem::internal

namespace tandem::distributions {

MixtureSameFamily::MixtureSameFamily(
    const Categorical& mixture, std::shared_ptr<const Distribution> components)
    : Distribution("MixtureSameFamily",
                   internal::mixture_batch(
                       mixture.logits().shape(),
                       components ? components->batch_shape() : Shape()),
                   components ? components->event_shape() : Shape()),
      mixture_(mixture),
      components_(std::move(components)) {}

Tensor MixtureSameFamily::draw(const Shape& shape) const {
  return internal::mixture_sample(mixture_.probs(),
                                  components_->sample(sample_shape_in(shape)),
                                  event_dims());
}

Tensor MixtureSameFamily::log_prob(const Tensor& value) const {
  check_shape_of(value);
  return internal::mixture_log_prob(
      mixture_.logits(),
      components_->log_prob(value.unsqueeze(-1 - event_dims())));
}

Tensor MixtureSameFamily::cdf(const Tensor& value) const {
  check_shape_of(value);
  return internal::mixture_mean(
      mixture_.probs(), components_->cdf(value.unsqueeze(-1 - event_dims())),
      0);
}

Tensor MixtureSameFamily::mean() const {
  return internal::mixture_mean(mixture_.probs(), components_->mean(),
                                event_dims());
}

Tensor MixtureSameFamily::variance() const {
  return internal::mixture_variance(mixture_.probs(), components_->mean(),
                                    components_->variance(), event_dims());
}

}  // namespace tandem::distributions
