// What all distributions share, as in torch.distributions:
//
//   const distributions::Categorical policy({.logits = actor(states)});
//   const Tensor actions = policy.sample();
//   const Tensor loss = -(policy.log_prob(actions) * advantages).mean();
//
// PyTorch's properties are methods here: policy.probs(), policy.mean(). Nothing
// reads a value, so nothing breaks a compiled graph.
#pragma once

#include "autograd/tensor.h"

namespace tandem::distributions {

struct DistributionOptions {
  // Throws a DataError for a parameter that is out of range, and for a value
  // that the distribution cannot take.
  bool validate_args = true;
};

// A batch of distributions of one kind. A sample has the shape
// [sample_shape..., batch_shape..., event_shape...], and its log_prob() lacks
// the event's dimensions. What a kind has no formula for throws.
class Distribution {
 public:
  virtual ~Distribution() = default;

  const Shape& batch_shape() const { return batch_shape_; }
  const Shape& event_shape() const { return event_shape_; }

  Tensor sample(const Shape& sample_shape = {}) const;  // With no gradient.

  // A reparameterised sample, whose gradient reaches the parameters.
  Tensor rsample(const Shape& sample_shape = {}) const;
  virtual bool has_rsample() const { return false; }

  // `value` broadcasts against the batch.
  virtual Tensor log_prob(const Tensor& value) const = 0;
  virtual Tensor cdf(const Tensor& value) const;
  virtual Tensor icdf(const Tensor& probability) const;  // Its inverse.

  virtual Tensor entropy() const;
  virtual Tensor mean() const;
  virtual Tensor mode() const;
  virtual Tensor variance() const;
  virtual Tensor stddev() const;
  Tensor perplexity() const { return entropy().exp(); }

  const char* name() const { return name_; }

 protected:
  // `name` must be a literal. It opens error messages.
  Distribution(const char* name, const Shape& batch_shape,
               const Shape& event_shape = {}, DistributionOptions options = {})
      : name_(name),
        batch_shape_(batch_shape),
        event_shape_(event_shape),
        validate_args_(options.validate_args) {}
  Distribution(const Distribution&) = default;
  Distribution& operator=(const Distribution&) = default;

  // Both samplers call this. `shape` is the whole shape of the result.
  virtual Tensor draw(const Shape& shape) const = 0;

  bool validates() const { return validate_args_; }

  // Throws unless `value` ends in the event's shape, and broadcasts against the
  // batch. Returns the shape of its log_prob().
  Shape check_shape_of(const Tensor& value) const;

 private:
  Shape extended(const Shape& sample_shape) const;
  [[noreturn]] void fail_to_give(const char* what) const;

  const char* name_;
  Shape batch_shape_, event_shape_;
  bool validate_args_;
};

// KL(p ‖ q), for two of one kind, or for a Uniform and a Normal.
Tensor kl_divergence(const Distribution& p, const Distribution& q);

}  // namespace tandem::distributions
