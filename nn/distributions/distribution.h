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

// What was asked of a distribution has no closed form.
class NoFormulaError : public Error {
 public:
  using Error::Error;
};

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
  // For the values that it is given from now on.
  void set_validate_args(bool validate_args) { validate_args_ = validate_args; }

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

  // The whole shape of a sample, and the way back.
  Shape extended(const Shape& sample_shape) const;
  Shape sample_shape_in(const Shape& shape) const {
    return {shape.begin(),
            shape.end() - batch_shape_.size() - event_shape_.size()};
  }

 private:
  [[noreturn]] void fail_to_give(const char* what) const;

  const char* name_;
  Shape batch_shape_, event_shape_;
  bool validate_args_;
};

// KL(p ‖ q), for two of one kind, and from most kinds of real number to a
// Normal. Mixtures and transformed distributions have no formula.
Tensor kl_divergence(const Distribution& p, const Distribution& q);

}  // namespace tandem::distributions
