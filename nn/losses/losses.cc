#include "nn/losses.h"

#include <initializer_list>

#include "autograd/factories.h"
#include "autograd/grad_mode.h"
#include "autograd/ops.h"
#include "autograd/ops/checks.h"
#include "autograd/ops/indexing/gather.h"
#include "autograd/ops/nn/label_scores.h"
#include "autograd/ops/precision.h"
#include "autograd/ops/primitives.h"
#include "autograd/tape/pure_function.h"
#include "autograd/tape/tracking.h"
#include "nn/activations.h"
#include "tensor/fail.h"
#include "tensor/ops/routines.h"
#include "tensor/warnings.h"

namespace tandem::nn {
namespace {

using internal::array_of;
using internal::fail;

Tensor reduce(const Tensor& losses, Reduction reduction) {
  switch (reduction) {
    case Reduction::kMean:
      return losses.mean();
    case Reduction::kSum:
      return losses.sum();
    case Reduction::kBatchMean:
      return losses.dim() == 0 ? losses : losses.sum() / losses.size(0);
    default:
      return losses;
  }
}

// Every loss is computed in float32, if an operand is of a half type.
template <class Options>
Tensor in_float32(Tensor (*loss)(const Tensor&, const Tensor&, const Options&),
                  const Tensor& input, const Tensor& target,
                  const Options& options) {
  const Tensor wide = internal::widened(input);
  const Tensor result = loss(wide, internal::widened(target), options);
  return internal::rounded(result,
                           internal::promote(input.dtype(), target.dtype()));
}

bool has_half(const Tensor& input, const Tensor& target) {
  return internal::is_half(input) || internal::is_half(target);
}

Tensor times(const Tensor& x, const Tensor& optional_weight) {
  return optional_weight.defined() ? x * internal::widened(optional_weight) : x;
}

Tensor errors(const char* op, const Tensor& input, const Tensor& target) {
  internal::broadcast_shapes(op, array_of(input, op).shape(),
                             array_of(target, op).shape());
  if (input.shape() != target.shape()) {
    internal::warn(
        internal::concat(op, ": shapes"),
        internal::concat(op, ": the target's shape ", target.shape(),
                         " differs from the input's ", input.shape(),
                         ", so they broadcast, which is rarely meant"));
  }
  return input - target;
}

// Bytes would wrap where they are subtracted or squared.
Tensor real_errors(const char* op, const Tensor& input, const Tensor& target) {
  Tensor differences = errors(op, input, target);
  internal::check_floating(op, differences);
  return differences;
}

Tensor huber(const Tensor& error, double delta) {
  const Tensor size = error.abs();
  return where(size < delta, error.square() * 0.5, (size - delta / 2) * delta);
}

// Returns the dimension of the classes.
int64_t check_classes(const char* op, const Tensor& logits,
                      const Tensor& labels, const Tensor& weight,
                      bool are_probabilities = false) {
  const Shape& shape = array_of(logits, op).shape();
  if (shape.empty() || !internal::is_floating(logits.dtype())) {
    fail(op, ": logits must be floating-point [C] or [N, C, ...], but are ",
         logits.dtype(), " ", shape);
  }
  const int64_t dim = shape.size() == 1 ? 0 : 1;
  Shape expected = shape;
  expected.erase(expected.begin() + dim);
  const DType dtype = array_of(labels, op).dtype();
  if (!are_probabilities &&
      (labels.shape() != expected || internal::is_floating(dtype) ||
       dtype == DType::kBool)) {
    fail(op, ": logits ", shape, " need integer labels of shape ", expected,
         ", but the labels are ", dtype, " ", labels.shape());
  }
  if (weight.defined() && weight.shape() != Shape{shape[dim]}) {
    fail(op, ": weight must have shape [", shape[dim], "], but has ",
         weight.shape());
  }
  return dim;
}

// Checks the labels, gets the loss of each from `label_losses`, and applies the
// options. `subject` names a label in errors. With label smoothing, `scores`
// must be log-probabilities.
Tensor label_loss(const char* subject, const Tensor& scores, int64_t dim,
                  const Tensor& labels, const CrossEntropyOptions& options,
                  Tensor (*label_losses)(const Tensor&, int64_t,
                                         const Tensor&)) {
  const int64_t count = scores.size(dim);
  // Labels that are still on the CPU spare a GPU the wait for the check.
  const Tensor wide = labels.to(DType::kInt64);
  check_range(array_of(wide), {subject, 0, count - 1, options.ignore_index});
  const Tensor indices =
      wide.device().is_cpu() ? wide.to(scores.device()) : wide;
  const Tensor counts = indices != options.ignore_index;
  const Tensor classes = where(counts, indices, 0);

  const Tensor weights =
      options.weight.defined()
          ? internal::select_in_range(internal::widened(options.weight), 0,
                                      classes)
                .reshape(classes.shape())
          : Tensor();
  Tensor losses = times(label_losses(scores, dim, classes), weights);
  if (const double smoothing = options.label_smoothing; smoothing > 0) {
    Shape along = Shape::filled(scores.dim(), 1);
    along[dim] = count;
    const Tensor weighted =
        weights.defined() ? scores * options.weight.reshape(along) : scores;
    losses = (1 - smoothing) * losses;
    losses = losses - smoothing * weighted.mean(dim);
  }
  losses = where(counts, losses, 0);
  if (options.reduction != Reduction::kMean || losses.numel() == 0) {
    return reduce(losses, options.reduction);
  }
  const Tensor total = losses.sum();
  return total / times(counts, weights).sum();
}

Tensor probability_loss(const Tensor& logits, int64_t dim, Tensor targets,
                        const CrossEntropyOptions& options) {
  if (options.ignore_index >= 0) {
    fail("cross_entropy: ignore_index is ", options.ignore_index,
         ", but the targets are probabilities");
  }
  const int64_t count = logits.size(dim);
  if (const double smoothing = options.label_smoothing; smoothing > 0) {
    targets = targets * (1 - smoothing) + smoothing / count;
  }
  if (options.weight.defined()) {
    Shape along = Shape::filled(logits.dim(), 1);
    along[dim] = count;
    targets = targets * options.weight.reshape(along);
  }
  return reduce(-(logits.log_softmax(dim) * targets).sum(dim),
                options.reduction);
}

void check_binary(const char* op, const Tensor& input, const Tensor& target,
                  std::initializer_list<Tensor> weights) {
  const Shape& shape = array_of(input, op).shape();
  if (array_of(target, op).shape() != shape) {
    fail(op, ": the target's shape ", target.shape(),
         " must equal the input's ", shape);
  }
  for (const Tensor& weight : weights) {
    if (weight.defined() && !internal::broadcasts_to(weight.shape(), shape)) {
      fail(op, ": a weight of shape ", weight.shape(),
           " does not broadcast to the input's ", shape);
    }
  }
}

}  // namespace

Tensor mse_loss(const Tensor& input, const Tensor& target,
                const LossOptions& options) {
  if (has_half(input, target)) {
    return in_float32(mse_loss, input, target, options);
  }
  return reduce(real_errors("mse_loss", input, target).square(),
                options.reduction);
}

Tensor l1_loss(const Tensor& input, const Tensor& target,
               const LossOptions& options) {
  if (has_half(input, target)) {
    return in_float32(l1_loss, input, target, options);
  }
  return reduce(errors("l1_loss", input, target).abs(), options.reduction);
}

Tensor huber_loss(const Tensor& input, const Tensor& target,
                  const HuberOptions& options) {
  if (has_half(input, target)) {
    return in_float32(huber_loss, input, target, options);
  }
  const double delta = options.delta;
  if (!(delta > 0)) {
    fail("huber_loss: delta must be positive, but is ", delta);
  }
  return reduce(huber(real_errors("huber_loss", input, target), delta),
                options.reduction);
}

Tensor smooth_l1_loss(const Tensor& input, const Tensor& target,
                      const SmoothL1Options& options) {
  if (has_half(input, target)) {
    return in_float32(smooth_l1_loss, input, target, options);
  }
  const double beta = options.beta;
  if (!(beta >= 0)) {
    fail("smooth_l1_loss: beta must not be negative, but is ", beta);
  }
  const Tensor error = real_errors("smooth_l1_loss", input, target);
  return reduce(beta > 0 ? huber(error, beta) / beta : error.abs(),
                options.reduction);
}

Tensor kl_div(const Tensor& input, const Tensor& target,
              const KLDivOptions& options) {
  if (has_half(input, target)) {
    return in_float32(kl_div, input, target, options);
  }
  internal::check_floating("kl_div", input);
  internal::check_floating("kl_div", target);
  internal::broadcast_shapes("kl_div", input.shape(), target.shape());
  // A target of 0 adds nothing. Its own gradient is NaN, as in PyTorch.
  const Tensor logarithm =
      options.log_target ? target : where(target == 0, 0, target.log());
  const Tensor gap = logarithm - input;
  return reduce(gap * (options.log_target ? target.exp() : target),
                options.reduction);
}

Tensor nll_loss(const Tensor& scores, const Tensor& labels,
                const NLLOptions& options) {
  if (has_half(scores, labels)) {
    return in_float32(nll_loss, scores, labels, options);
  }
  const int64_t dim = check_classes("nll_loss", scores, labels, options.weight);
  return internal::with_zero_curvature(
      label_loss("nll_loss: label", scores, dim, labels,
                 {options.weight, options.ignore_index, options.reduction},
                 internal::negated_scores));
}

Tensor cross_entropy(const Tensor& logits, const Tensor& labels,
                     const CrossEntropyOptions& options) {
  if (has_half(logits, labels)) {
    return in_float32(cross_entropy, logits, labels, options);
  }
  const bool are_probabilities =
      internal::is_floating(array_of(labels, "cross_entropy").dtype()) &&
      labels.shape() == array_of(logits, "cross_entropy").shape();
  const int64_t dim = check_classes("cross_entropy", logits, labels,
                                    options.weight, are_probabilities);
  if (!(options.label_smoothing >= 0 && options.label_smoothing <= 1)) {
    fail("cross_entropy: label_smoothing must be between 0 and 1, but is ",
         options.label_smoothing);
  }
  if (are_probabilities) {
    return probability_loss(logits, dim, labels, options);
  }
  constexpr const char* kSubject = "cross_entropy: label";
  return options.label_smoothing > 0 || logits.numel() == 0
             ? label_loss(kSubject, logits.log_softmax(dim), dim, labels,
                          options, internal::negated_scores)
             : label_loss(kSubject, logits, dim, labels, options,
                          internal::negated_log_softmax);
}

// Its own rule keeps the gradient finite, and not zero, at 0 and at 1.
Tensor binary_cross_entropy(const Tensor& input, const Tensor& target,
                            const BCEOptions& options) {
  if (has_half(input, target)) {
    return in_float32(binary_cross_entropy, input, target, options);
  }
  constexpr const char* kName = "binary_cross_entropy";
  check_binary(kName, input, target, {options.weight});
  internal::check_floating(kName, input);
  internal::check_probabilities("binary_cross_entropy: input", input);
  internal::check_probabilities("binary_cross_entropy: target", target);
  const Tensor losses = internal::pure_function(
      kName, {input, target}, {input, target}, {},
      [&] {
        return (target - 1) * (-input).log1p().clamp(-100) -
               target * input.log().clamp(-100);
      },
      [](const internal::PureTerms& t) -> internal::InputGradients {
        const Tensor p = t.saved(0);
        return {t.g * (p - t.saved(1)) / (p * (1 - p)).clamp(1e-12),
                t.wanted[1] ? t.g * ((-p).log1p() - p.log()) : Tensor()};
      });
  return reduce(times(losses, options.weight), options.reduction);
}

// The loss is yes * softplus(-x) + no * softplus(x), where yes is the weighted
// target and no is 1 - target. Kept apart, the two terms never cancel, however
// far x is from 0. A rule of its own lets them share their logarithm.
Tensor binary_cross_entropy_with_logits(const Tensor& logits,
                                        const Tensor& target,
                                        const BCEWithLogitsOptions& options) {
  if (has_half(logits, target)) {
    return in_float32(binary_cross_entropy_with_logits, logits, target,
                      options);
  }
  constexpr const char* kName = "binary_cross_entropy_with_logits";
  check_binary(kName, logits, target, {options.weight, options.pos_weight});
  internal::check_floating(kName, logits);
  // The rule saves copies, so the caller may refill a buffer of labels.
  const auto copied = [](const Tensor& x) {
    return x.defined() && is_grad_enabled() ? x.clone() : x;
  };
  const Tensor z = copied(logits), y = copied(target),
               scale = copied(options.pos_weight);
  const Tensor losses = internal::pure_function(
      kName, {z, y, scale}, {z, y, scale}, {},
      [&] {
        const Tensor yes = times(y, scale), no = 1 - y;
        const Tensor tail = (-z.abs()).exp().log1p();
        return yes * (-z).relu() + no * z.relu() +
               (scale.defined() ? (yes + no) * tail : tail);
      },
      [](const internal::PureTerms& terms) {
        const Tensor &g = terms.g, x = terms.saved(0), t = terms.saved(1),
                     pos_weight = terms.saved(2);
        internal::InputGradients grads;
        if (terms.wanted[0]) {
          grads[0] = g * ((1 - t) * x.sigmoid() -
                          times(t, pos_weight) * (-x).sigmoid());
        }
        if (terms.wanted[1]) {
          grads[1] = g * (times(softplus(-x), pos_weight) - softplus(x));
        }
        if (terms.wanted[2]) {
          grads[2] = g * t * softplus(-x);
        }
        return grads;
      });
  return reduce(times(losses, options.weight), options.reduction);
}

}  // namespace tandem::nn
