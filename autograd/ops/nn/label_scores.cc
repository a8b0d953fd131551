#include "autograd/ops/nn/label_scores.h"

#include "autograd/factories.h"
#include "autograd/function.h"
#include "autograd/ops.h"
#include "autograd/ops/indexing/gather.h"
#include "autograd/ops/indexing/put_rows.h"
#include "autograd/ops/primitives.h"
#include "autograd/ops/shape/views.h"
#include "autograd/tape/tensor_impl.h"

namespace tandem::internal {
namespace {

// The scores as a dense [outer, classes, inner]. Those of a channels-last image
// need no copy.
Tensor as_table(const Tensor& scores, int64_t dim) {
  Tensor x = scores;
  if (array_of(scores).strides()[dim] == 1) {
    for (; dim + 1 < x.dim(); ++dim) {
      x = x.transpose(dim, dim + 1);
    }
  }
  return regroup(in_row_major(x), around(x.shape(), dim));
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
  put_rows("cross_entropy", table, places.flatten(), values.reshape({-1, 1}));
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

}  // namespace

Tensor negated_scores(const Tensor& scores, int64_t dim,
                      const Tensor& classes) {
  const Tensor table = as_table(scores, dim);
  return -gather_in_range(table, 1, as_picks(classes, table))
              .reshape(classes.shape());
}

// The gradient is softmax(logits), less 1 at the label. The forward pass saves
// that times the softmax's total as the *errors*, so the backward pass is one
// product. Compiled, the errors overwrite the logits and the gradient
// overwrites the errors, so all three take the memory of one.
Tensor negated_log_softmax(const Tensor& logits, int64_t dim,
                           const Tensor& classes) {
  const Tensor table = as_table(logits, dim);
  const Tensor picks = as_picks(classes, table);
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
                         {.pure = true, .materialize_grads = false})[0]
      .reshape(classes.shape());
}

}  // namespace tandem::internal
