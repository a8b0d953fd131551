#include "autograd/ops/label_scores.h"

#include "autograd/factories.h"
#include "autograd/grad_mode.h"
#include "autograd/ops.h"
#include "autograd/ops/closed_form.h"
#include "autograd/ops/gather.h"
#include "autograd/ops/put_rows.h"
#include "autograd/tape/tensor_impl.h"

namespace tandem::internal {
namespace {

// The scores as a dense [outer, classes, inner]. Those of a channels-last image
// need no copy.
Tensor as_table(const Tensor& scores, int64_t dim) {
  Tensor x = scores;
  if (scores.strides()[dim] == 1) {
    for (; dim + 1 < x.dim(); ++dim) {
      x = x.transpose(dim, dim + 1);
    }
  }
  return x.contiguous().reshape(around(x.shape(), dim));
}

Tensor as_picks(const Tensor& classes, const Tensor& table) {
  return classes.reshape({table.size(0), 1, table.size(2)});
}

// In place: table[i, picks[i, 0, j], j] -= values[i, 0, j].
void subtract_at(const Tensor& table, const Tensor& picks,
                 const Tensor& values) {
  const TensorOptions options{.device = table.device()};
  const int64_t inner = table.size(2);
  const Tensor firsts = arange(table.size(0), options).reshape({-1, 1, 1});
  Tensor places = firsts * table.size(1) + picks;
  if (inner > 1) {
    places = places * inner;
    places = places + arange(inner, options);
  }
  const Tensor differences = gather_in_range(table, 1, picks) - values;
  put_rows("cross_entropy", table, places.flatten(),
           differences.reshape({-1, 1}));
}

// The gradient is softmax(logits), less 1 at the label. `g` has the gradients
// of the losses and of the powers.
Tensors logits_gradient(const JointTerms& t) {
  const Tensor& powers = t.outputs[1];
  Tensor gradient;
  if (t.g[0].defined()) {
    // A second derivative reaches the totals through the powers.
    const Tensor totals =
        is_grad_enabled() ? powers.sum(1, true) : t.outputs[2];
    gradient = (powers * (t.g[0] / totals)).contiguous();
    subtract_at(gradient, t.inputs[1], t.g[0]);
  }
  if (t.g[1].defined()) {
    const Tensor through_powers = powers * t.g[1];
    gradient = gradient.defined() ? gradient + through_powers : through_powers;
  }
  return {gradient, Tensor()};
}

}  // namespace

Tensor negated_scores(const Tensor& scores, int64_t dim,
                      const Tensor& classes) {
  const Tensor table = as_table(scores, dim);
  return -gather_in_range(table, 1, as_picks(classes, table))
              .reshape(classes.shape());
}

// Compiled, the powers overwrite the logits and the gradient overwrites the
// powers, so all three take the memory of one.
Tensor negated_log_softmax(const Tensor& logits, int64_t dim,
                           const Tensor& classes) {
  const Tensor table = as_table(logits, dim);
  const Tensor picks = as_picks(classes, table);
  const auto forward = [&]() -> Tensors {
    const Tensor picked = gather_in_range(table, 1, picks);
    const Tensor peaks = table.amax(1, true);
    const Tensor powers = (table - peaks).exp();
    const Tensor totals = powers.sum(1, true);
    const Tensor gaps = peaks - picked;
    return {totals.log() + gaps, powers, totals};
  };
  constexpr unsigned kReads =
      reads_operand(1) | reads_result(1) | reads_result(2);
  return with_closed_form("cross_entropy", {table, picks},
                          {kReads, logits_gradient}, {}, forward)[0]
      .reshape(classes.shape());
}

}  // namespace tandem::internal
