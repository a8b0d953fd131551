#include "nn/distributions/discrete.h"

#include <cmath>

#include "autograd/factories.h"
#include "autograd/op_tools.h"
#include "autograd/ops.h"
#include "autograd/ops/indexing/gather.h"
#include "nn/distributions/parameters.h"
#include "nn/losses.h"
#include "tensor/fail.h"

namespace tandem::distributions {
namespace {

using internal::expanded;
using internal::fail;

void check_one_of(const char* name, bool has_probs, bool has_logits) {
  if (has_probs == has_logits) {
    fail(name, ": needs either probs or logits, but got ",
         has_probs ? "both" : "neither");
  }
}

const Tensor& given_in(const CategoricalOptions& options) {
  return options.probs.defined() ? options.probs : options.logits;
}

Shape batch_shape_of(const CategoricalOptions& options) {
  const auto& [probs, logits, validate_args, is_normalized] = options;
  check_one_of("Categorical", probs.defined(), logits.defined());
  const Tensor& given = given_in(options);
  check_floating("Categorical", given);
  const Shape shape = given.shape();
  if (shape.empty() || shape.back() == 0) {
    internal::fail_as<DataError>(
        "Categorical: expected [..., C] with at least one class, but got ",
        shape);
  }
  return {shape.begin(), shape.end() - 1};
}

Tensor parameter_of(const BernoulliOptions& options) {
  const auto& [probs, logits, validate_args] = options;
  check_one_of("Bernoulli", probs.has_value(), logits.has_value());
  const TensorOrScalar& given = probs ? *probs : *logits;
  if (!given.is_tensor()) {
    return full({}, given.scalar(), {get_default_dtype()});
  }
  check_floating("Bernoulli", given.tensor());
  return given.tensor();
}

// Keeps logarithms finite, as PyTorch does.
Tensor off_the_ends(const Tensor& probs) {
  const double epsilon = internal::epsilon_of(probs);
  return probs.clamp(epsilon, 1 - epsilon);
}

Tensor cross_entropy(const Tensor& logits, const Tensor& target) {
  return nn::binary_cross_entropy_with_logits(
      logits, target, {.reduction = nn::Reduction::kNone});
}

}  // namespace

Categorical::Categorical(const CategoricalOptions& options)
    : Distribution("Categorical", batch_shape_of(options), {},
                   {options.validate_args}) {
  if (options.probs.defined()) {
    probs_ = options.is_normalized
                 ? options.probs
                 : options.probs / options.probs.sum(-1, true);
    if (validates()) {
      check_probabilities("Categorical: the share of a probability", probs_);
    }
  } else {
    logits_ =
        options.is_normalized ? options.logits : options.logits.log_softmax(-1);
    if (validates()) {
      check_all(
          "Categorical: logits hold a NaN or inf, or are all -inf, in the row",
          ~logits_.select(-1, 0).isnan());
    }
  }
}

Tensor Categorical::probs() const {
  return probs_.defined() ? probs_ : logits_.exp();
}

Tensor Categorical::logits() const {
  return logits_.defined() ? logits_ : off_the_ends(probs_).log();
}

Tensor Categorical::draw(const Shape& shape) const {
  const int64_t rows = internal::numel(batch_shape());
  const int64_t count = internal::numel(shape);
  if (count == 0) {
    return zeros(shape, {DType::kInt64, given().device()});
  }
  return multinomial(probs().reshape({rows, -1}), count / rows,
                     {.replacement = true})
      .t()
      .reshape(shape);
}

Tensor Categorical::log_prob(const Tensor& value) const {
  Shape shape = check_shape_of(value);
  if (validates() && internal::is_floating(value.dtype())) {
    check_all("Categorical: the value is not a whole number",
              value == value.floor());
  }
  const int64_t classes = given().size(-1);
  const Tensor places =
      expanded(internal::checked_places("Categorical: the class",
                                        value.to(DType::kInt64), classes,
                                        given().device()),
               shape);
  shape.push_back(classes);
  return gather_in_range(expanded(logits(), shape), -1, places.unsqueeze(-1))
      .squeeze(-1);
}

Tensor Categorical::entropy() const {
  // A class that is ruled out adds 0, where 0 times -inf would be NaN.
  const Tensor log_probs = logits();
  const Tensor finite = log_probs.masked_fill(log_probs.isinf(), 0);
  return -(finite * probs()).sum(-1);
}

Tensor Categorical::mode() const { return given().argmax(-1); }

Tensor Categorical::mean() const {
  return given().new_full(batch_shape(), NAN);
}

OneHotCategorical::OneHotCategorical(const Categorical& classes,
                                     const CategoricalOptions& options)
    : Distribution("OneHotCategorical", classes.batch_shape(),
                   {given_in(options).size(-1)}, {options.validate_args}),
      classes_(classes),
      dtype_(given_in(options).dtype()) {}

Tensor OneHotCategorical::as_rows(const Tensor& classes) const {
  return (classes.unsqueeze(-1) ==
          arange(event_shape()[0], {.device = classes.device()}))
      .to(dtype_);
}

Tensor OneHotCategorical::draw(const Shape& shape) const {
  return as_rows(classes_.sample(sample_shape_in(shape)));
}

Tensor OneHotCategorical::log_prob(const Tensor& value) const {
  check_shape_of(value);
  const Tensor classes = value.argmax(-1);
  if (validates()) {
    check_all("OneHotCategorical: the value is not zeros with one 1",
              value == as_rows(classes));
  }
  return classes_.log_prob(classes);
}

Tensor OneHotCategorical::variance() const {
  const Tensor p = probs();
  return p * (1 - p);
}

Bernoulli::Bernoulli(const BernoulliOptions& options)
    : Bernoulli(parameter_of(options), options) {}

Bernoulli::Bernoulli(const Tensor& given, const BernoulliOptions& options)
    : Distribution("Bernoulli", given.shape(), {}, {options.validate_args}) {
  (options.probs ? probs_ : logits_) = given;
  if (validates() && options.probs) {
    check_probabilities("Bernoulli: probability", probs_);
  } else if (validates()) {
    check_all("Bernoulli: the logit is NaN", ~logits_.isnan());
  }
}

Tensor Bernoulli::probs() const {
  return probs_.defined() ? probs_ : logits_.sigmoid();
}

Tensor Bernoulli::logits() const {
  if (logits_.defined()) {
    return logits_;
  }
  const Tensor p = off_the_ends(probs_);
  return p.log() - (-p).log1p();
}

Tensor Bernoulli::draw(const Shape& shape) const {
  const Tensor p = probs();
  return (rand(shape, {internal::widened(p.dtype()), p.device()}) < p)
      .to(p.dtype());
}

Tensor Bernoulli::log_prob(const Tensor& value) const {
  const Shape shape = check_shape_of(value);
  if (validates()) {
    check_all("Bernoulli: the value is neither 0 nor 1",
              (value == 0) | (value == 1));
  }
  const Tensor z = logits();
  return -cross_entropy(expanded(z, shape),
                        expanded(value.to(z.dtype()), shape));
}

Tensor Bernoulli::entropy() const {
  const Tensor z = logits();
  return cross_entropy(z, probs());
}

Tensor Bernoulli::mode() const {
  const Tensor p = probs();
  return (p > 0.5).to(p.dtype()).masked_fill(p == 0.5, NAN);
}

Tensor Bernoulli::variance() const {
  const Tensor p = probs();
  return p * (1 - p);
}

}  // namespace tandem::distributions
