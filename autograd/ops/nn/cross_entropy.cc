#include "autograd/cross_entropy.h"

#include <array>
#include <bit>

#include "autograd/ops/common.h"
#include "autograd/ops/in_place.h"
#include "autograd/ops/indexing/gather.h"
#include "autograd/ops/shape/views.h"
#include "tensor/ops/ops.h"

namespace tandem::nn {
namespace {

using internal::around, internal::in_row_major;

// The scores as a dense [outer, classes, inner]. Those of a channels-last image
// need no copy.
Tensor as_table(const Tensor& scores, int64_t dim) {
  Tensor x = scores;
  if (array_of(scores).strides()[dim] == 1) {
    for (; dim + 1 < x.dim(); ++dim) {
      x = x.transpose(dim, dim + 1);
    }
  }
  return internal::regroup(in_row_major(x), around(x.shape(), dim));
}

Tensor as_picks(const Tensor& classes, const Tensor& table) {
  return classes.reshape({table.size(0), 1, table.size(2)});
}

// In place: table[i, picks[i, 0, j], j] = values[i, 0, j].
void put_at(const Tensor& table, const Tensor& picks, const Tensor& values) {
  const TensorOptions options{.device = table.device()};
  const int64_t inner = table.size(2);
  const Tensor firsts = arange(table.size(0), options).reshape({-1, 1, 1});
  Tensor places = firsts * table.size(1) + picks;
  if (inner > 1) {
    places = places * inner;
    places = places + arange(inner, options);
  }
  internal::put_rows("cross_entropy", table, places.flatten(),
                     values.reshape({-1, 1}));
}

// The outputs are the losses, the errors and the totals. Only a second
// derivative brings a gradient for the last two.
TensorList logits_gradient(const FunctionContext& context) {
  const Tensor picks = context.saved(0), errors = context.saved(1),
               totals = context.saved(2);
  const std::span<const Tensor> g = context.grads();
  Tensor factor;
  const auto add = [&](const Tensor& term) {
    factor = factor.defined() ? factor + term : term;
  };
  if (g[0].defined()) {
    add(g[0] / totals);
  }
  if (g[1].defined()) {
    add(g[1] - gather_in_range(g[1], 1, picks));
  }
  if (!g[2].defined()) {
    return {errors * factor, Tensor()};
  }
  add(g[2]);
  const Tensor at_labels = gather_or_scatter(
      "cross_entropy", Op::kScatterAdd, totals * g[2], picks, errors.shape());
  return {errors * factor + at_labels, Tensor()};
}

// For log_softmax(table), which is never stored. `table` is not empty.
//
// The gradient is softmax(logits), less 1 at the label. The forward pass saves
// that times the softmax's total as the *errors*, so the backward pass is one
// product. Compiled, the errors overwrite the logits and the gradient
// overwrites the errors, so all three take the memory of one.
Tensor negated_log_softmax(const Tensor& table, const Tensor& picks) {
  const auto forward = [&](FunctionContext& context) -> TensorList {
    const Tensor picked = gather_in_range(table, 1, picks);
    const Tensor peaks = table.amax(1, true);
    const Tensor errors = in_row_major((table - peaks).exp());
    const Tensor totals = errors.sum(1, true);
    const Tensor shifted = picked - peaks;
    const Tensor losses = totals.log() - shifted;
    put_at(errors, picks, shifted.exp() - totals);
    context.save_for_backward({picks, errors, totals});
    return {losses, errors, totals};
  };
  return custom_function("cross_entropy", {table, picks}, forward,
                         logits_gradient,
                         {.pure = true, .materialize_grads = false})[0];
}

TensorList fused_gradient(const FunctionContext& context) {
  const Tensor logits = context.saved(0), labels = context.saved(1);
  const Tensor g = in_row_major(context.grad());
  const auto attributes =
      std::bit_cast<internal::CrossEntropyAttributes>(context.constant(0));
  const auto composite = [&]() -> TensorList {
    const double smoothing = attributes.label_smoothing;
    const Tensor classes = arange(logits.size(1), {.device = logits.device()});
    const Tensor errors =
        widened(logits).softmax(1) - smoothing / logits.size(1);
    return {g.unsqueeze(1) * where(classes == labels.unsqueeze(1),
                                   errors - (1 - smoothing), errors)};
  };
  return internal::run_routine("cross_entropy_grad", Op::kCrossEntropyGrad,
                               {logits, labels, context.saved(2), g},
                               {{logits.shape(), logits.dtype()}},
                               internal::Attributes::of(attributes), composite);
}

// The same by the routine kCrossEntropy, which reads a half type as it is and
// stores nothing of the logits' size. Undefined if the device declines.
Tensor fused_losses(const Tensor& table, const Tensor& picks,
                    double smoothing) {
  const int64_t rows = table.size(0);
  const DType wide = widened(table.dtype());
  const internal::CrossEntropyAttributes attributes{smoothing};
  const Array logits = array_of(table).view(row_major({rows, table.size(1)}));
  const Array labels = internal::with_layout(
      array_of(picks).view({{rows}, {picks.strides()[0]}}), row_major({rows}));
  const auto results = internal::try_routine(
      Op::kCrossEntropy, std::array{logits, labels},
      std::array<internal::ResultType, 2>{{{{rows}, wide}, {{rows, 2}, wide}}},
      internal::Attributes::of(attributes));
  if (!results) {
    return {};
  }
  if (!table.requires_grad() || !is_grad_enabled()) {
    return wrap((*results)[0]);
  }
  // PyTorch lets the caller write to the logits before the backward pass. If it
  // does not, a compiled step drops this copy.
  const Tensor kept = table.squeeze(2).clone();
  const auto forward = [&](FunctionContext& context) {
    context.save_for_backward({kept, wrap(labels), wrap((*results)[1])});
    context.save_constants({std::bit_cast<int64_t>(attributes)});
    return wrap((*results)[0]);
  };
  return custom_function("cross_entropy", {kept}, forward, fused_gradient,
                         {.pure = true});
}

Tensor weighted(const Tensor& x, const Tensor& optional_weights) {
  return optional_weights.defined() ? x * optional_weights : x;
}

// The next two give the loss of each label, whose score lies along `dim`.
// `classes` are int64 and in range, and have the scores' other dimensions.
// `weights` are those of the classes, if the options have any.
Tensor negated_scores(const Tensor& scores, int64_t dim, const Tensor& classes,
                      const Tensor& weights,
                      const CrossEntropyOptions& /*options*/) {
  const Tensor table = as_table(scores, dim);
  return weighted(-gather_in_range(table, 1, as_picks(classes, table))
                       .reshape(classes.shape()),
                  weights);
}

Tensor losses_of_logits(const Tensor& logits, int64_t dim,
                        const Tensor& classes, const Tensor& weights,
                        const CrossEntropyOptions& options) {
  const Tensor table = as_table(logits, dim);
  const Tensor picks = as_picks(classes, table);
  const double smoothing = options.label_smoothing;
  Tensor losses;
  if (table.size(2) == 1 && (smoothing == 0 || !weights.defined())) {
    losses = fused_losses(table, picks, smoothing);
  }
  if (!losses.defined() && smoothing == 0 && table.numel() > 0) {
    losses = negated_log_softmax(widened(table), picks);
  }
  if (losses.defined()) {
    return weighted(losses.reshape(classes.shape()), weights);
  }
  const Tensor scores = widened(table).log_softmax(1);
  losses = negated_scores(scores, 1, classes, weights, options);
  if (smoothing == 0) {
    return losses;
  }
  const Tensor scaled =
      weights.defined() ? scores * options.weight.unsqueeze(1) : scores;
  losses = (1 - smoothing) * losses;
  return losses - smoothing * scaled.mean(1).reshape(classes.shape());
}

// Returns the dimension of the classes.
int64_t check_classes(const char* op, const Tensor& logits,
                      const Tensor& labels, const Tensor& weight,
                      bool are_probabilities = false) {
  const Shape& shape = shape_of(op, logits);
  if (shape.empty() || !is_floating(logits.dtype())) {
    fail(op, ": logits must be floating-point [C] or [N, C, ...], but are ",
         logits.dtype(), " ", shape);
  }
  const int64_t dim = shape.size() == 1 ? 0 : 1;
  Shape expected = shape;
  expected.erase(expected.begin() + dim);
  const DType dtype = check_defined(op, labels).dtype();
  if (!are_probabilities && (labels.shape() != expected || is_floating(dtype) ||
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

// Checks the labels, gets the loss of each from `label_losses`, and reduces
// those that count. `subject` names a label in errors.
Tensor label_loss(const char* subject, const Tensor& scores, int64_t dim,
                  const Tensor& labels, const CrossEntropyOptions& options,
                  decltype(&negated_scores) label_losses) {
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
          ? select_in_range(widened(options.weight), 0, classes)
                .reshape(classes.shape())
          : Tensor();
  const Tensor losses =
      where(counts, label_losses(scores, dim, classes, weights, options), 0);
  if (options.reduction != Reduction::kMean || losses.numel() == 0) {
    return apply_loss_reduction(losses, options.reduction);
  }
  const Tensor total = losses.sum();
  return total / weighted(counts, weights).sum();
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
  return apply_loss_reduction(-(logits.log_softmax(dim) * targets).sum(dim),
                              options.reduction);
}

}  // namespace

Tensor apply_loss_reduction(const Tensor& losses, Reduction reduction) {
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

Tensor nll_loss(const Tensor& scores, const Tensor& labels,
                const NLLOptions& options) {
  const int64_t dim = check_classes("nll_loss", scores, labels, options.weight);
  return in_float32("nll_loss", scores, [&](const Tensor& x) {
    return with_zero_curvature(
        label_loss("nll_loss: label", x, dim, labels,
                   {options.weight, options.ignore_index, options.reduction},
                   negated_scores));
  });
}

Tensor cross_entropy(const Tensor& logits, const Tensor& labels,
                     const CrossEntropyOptions& options) {
  constexpr const char* kName = "cross_entropy";
  const bool are_probabilities =
      shape_of(kName, labels) == shape_of(kName, logits) &&
      is_floating(labels.dtype());
  const int64_t dim =
      check_classes(kName, logits, labels, options.weight, are_probabilities);
  if (!(options.label_smoothing >= 0 && options.label_smoothing <= 1)) {
    fail("cross_entropy: label_smoothing must be between 0 and 1, but is ",
         options.label_smoothing);
  }
  if (are_probabilities) {
    return in_float32(kName, logits, labels,
                      [&](const Tensor& x, const Tensor& y) {
                        return probability_loss(x, dim, y, options);
                      });
  }
  return in_one_pass(logits, [&] {
    return internal::rounded(kName,
                             label_loss("cross_entropy: label", logits, dim,
                                        labels, options, losses_of_logits),
                             logits.dtype());
  });
}

}  // namespace tandem::nn
