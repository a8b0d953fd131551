// Distributions over classes, and over 0 and 1. Each takes either
// probabilities or logits: Categorical({.logits = x}).
#pragma once

#include <optional>

#include "nn/distributions/distribution.h"

namespace tandem::distributions {

struct CategoricalOptions {
  Tensor probs;   // [..., C]. They are divided by their sum.
  Tensor logits;  // [..., C]. -INFINITY rules a class out.
  bool validate_args = true;
  bool is_normalized =
      false;  // A promise that they need no dividing or shifting.
};

// Its samples are int64, from 0 to C - 1.
class Categorical : public Distribution {
 public:
  explicit Categorical(const CategoricalOptions& options);
  explicit Categorical(const Tensor& probs)
      : Categorical(CategoricalOptions{.probs = probs}) {}

  Tensor probs() const;
  Tensor logits() const;  // The logarithms of those.

  Tensor log_prob(const Tensor& value) const override;
  Tensor entropy() const override;
  Tensor mode() const override;
  // Both are NaN, since classes have no order.
  Tensor mean() const override;
  Tensor variance() const override { return mean(); }

 private:
  Tensor draw(const Shape& shape) const override;
  const Tensor& given() const { return probs_.defined() ? probs_ : logits_; }

  Tensor probs_, logits_;  // One is defined, and it is normalised.
};

// A Categorical whose samples are rows of zeros with a 1, of its parameter's
// type.
class OneHotCategorical : public Distribution {
 public:
  explicit OneHotCategorical(const CategoricalOptions& options)
      : OneHotCategorical(Categorical(options), options) {}

  const Categorical& as_categorical() const { return classes_; }
  Tensor probs() const { return classes_.probs(); }
  Tensor logits() const { return classes_.logits(); }

  Tensor log_prob(const Tensor& value) const override;
  Tensor entropy() const override { return classes_.entropy(); }
  Tensor mean() const override { return probs(); }
  Tensor mode() const override { return as_rows(classes_.mode()); }
  Tensor variance() const override;

 private:
  OneHotCategorical(const Categorical& classes,
                    const CategoricalOptions& options);

  Tensor draw(const Shape& shape) const override;
  Tensor as_rows(const Tensor& classes) const;

  Categorical classes_;
  DType dtype_;
};

struct BernoulliOptions {
  std::optional<TensorOrScalar> probs, logits;  // Of a 1.
  bool validate_args = true;
};

// Its samples are 0 and 1, of the parameter's type.
class Bernoulli : public Distribution {
 public:
  explicit Bernoulli(const BernoulliOptions& options);
  explicit Bernoulli(const TensorOrScalar& probs)
      : Bernoulli(BernoulliOptions{.probs = probs}) {}

  Tensor probs() const;
  Tensor logits() const;  // log(p / (1 - p)).

  Tensor log_prob(const Tensor& value) const override;
  Tensor entropy() const override;
  Tensor mean() const override { return probs(); }
  Tensor mode() const override;  // NaN where both are as likely.
  Tensor variance() const override;

 private:
  Bernoulli(const Tensor& given, const BernoulliOptions& options);

  Tensor draw(const Shape& shape) const override;

  Tensor probs_, logits_;  // One is defined.
};

}  // namespace tandem::distributions
