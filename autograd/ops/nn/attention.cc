#include <array>
#include <cmath>

#include "autograd/ops/common.h"
#include "autograd/ops/nn/routines.h"
#include "tensor/core/apply.h"
#include "tensor/ops/ops.h"

namespace tandem::internal {
namespace {

// Between [B, H, rows, columns] and the routines' [B, rows, H, columns].
Tensor swap_heads(const Tensor& x) { return x.transpose(1, 2); }

ResultType with_heads_inside(const Tensor& rows, const Tensor& columns) {
  return {{rows.size(0), rows.size(2), rows.size(1), columns.size(3)},
          rows.dtype()};
}

// The composites, which hold all L by S weights. `inputs` are kAttention's.
class WholeAttention {
 public:
  WholeAttention(const TensorList& inputs,
                 const AttentionAttributes& attributes)
      : inputs_(inputs), attributes_(attributes), weights_(weights()) {
    if (attributes.dropout > 0) {
      kept_ = draws() >= attributes.dropout;
    }
  }

  Tensor result() const { return matmul(dropped(weights_), value()); }

  TensorList gradients(const Tensor& g) const {
    const Tensor slopes = dropped(matmul(g, value().transpose(2, 3)));
    const Tensor score_grad = weights_ *
                              (slopes - (weights_ * slopes).sum(3, true)) *
                              attributes_.scale;
    return {swap_heads(matmul(score_grad, key())),
            swap_heads(matmul(score_grad.transpose(2, 3), query())),
            swap_heads(matmul(dropped(weights_).transpose(2, 3), g))};
  }

 private:
  const Tensor& query() const { return inputs_[0]; }
  const Tensor& key() const { return inputs_[1]; }
  const Tensor& value() const { return inputs_[2]; }

  Tensor weights() const {
    Tensor scores = matmul(query(), key().transpose(2, 3)) * attributes_.scale;
    if (attributes_.has_bias != 0) {
      scores = scores + inputs_[3];
    }
    if (attributes_.causal != 0) {
      const Tensor sees = ones({scores.size(2), scores.size(3)},
                               {DType::kBool, scores.device()})
                              .tril();
      scores = where(sees, scores, -INFINITY);
    }
    if (attributes_.has_bias == 0 || scores.numel() == 0) {
      return scores.softmax(3);
    }
    const Tensor blind = scores.detach().amax(3, true) == -INFINITY;
    return where(blind, 0, where(blind, 0, scores).softmax(3));
  }

  Tensor draws() const {
    const Array draws = Array::blank(row_major(weights_.shape()),
                                     weights_.dtype(), weights_.device());
    const size_t first = 3 + attributes_.has_bias;
    const std::array<Operand, 2> place{array_of(inputs_[first]),
                                       array_of(inputs_[first + 1])};
    apply({Op::kUniform, draws.dtype(), place, draws});
    return wrap(draws);
  }

  Tensor dropped(const Tensor& x) const {
    return kept_.defined() ? x * kept_ * attributes_.boost() : x;
  }

  const TensorList& inputs_;
  AttentionAttributes attributes_;
  Tensor weights_, kept_;
};

}  // namespace

Tensor attend(const char* name, const Tensor& query, const Tensor& key,
              const Tensor& value, const Tensor& bias,
              AttentionAttributes attributes) {
  const Shape scores{query.size(0), query.size(1), query.size(2), key.size(2)};
  check_shape(name, scores);
  TensorList inputs{query, key, value};
  attributes.has_bias = bias.defined() ? 1 : 0;
  if (bias.defined()) {
    inputs.push_back(bias);
  }
  if (attributes.dropout > 0) {
    const Draws draws = take_draws(numel(scores));
    for (const uint64_t number : {draws.key, draws.counter}) {
      inputs.push_back(
          tandem::full({}, number, {DType::kInt64, query.device()}));
    }
  }
  const auto whole = [&] {
    return WholeAttention(inputs, attributes).result();
  };
  // The gradient of a bias is as large as the scores anyway.
  if (bias.defined() && bias.requires_grad() && is_grad_enabled()) {
    return whole();
  }
  const ResultType statistics{{scores[0], scores[1], 2, scores[2]},
                              query.dtype()};
  return swap_heads(run_routine(
      name, Op::kAttention, inputs,
      {with_heads_inside(query, value), statistics}, Attributes::of(attributes),
      [&] { return TensorList{swap_heads(whole())}; })[0]);
}

TensorList attention_gradients(const FunctionContext& context) {
  const auto attributes = attributes_of<AttentionAttributes>(context);
  const size_t count =
      3 + attributes.has_bias + (attributes.dropout > 0 ? 2 : 0);
  TensorList inputs;
  while (inputs.size() < count) {
    inputs.push_back(context.saved(inputs.size()));
  }
  if (!context.grad().defined()) {
    return TensorList(count);
  }
  const Tensor g = swap_heads(context.grad());
  TensorList operands = inputs;
  operands.insert(operands.end(),
                  {g, context.saved(count), context.saved(count + 1)});
  TensorList gradients = run_routine(
      "attention_grad", Op::kAttentionGrad, operands,
      {with_heads_inside(inputs[0], inputs[0]),
       with_heads_inside(inputs[1], inputs[1]),
       with_heads_inside(inputs[2], inputs[2])},
      Attributes::of(attributes),
      [&] { return WholeAttention(inputs, attributes).gradients(g); });
  for (Tensor& gradient : gradients) {
    gradient = swap_heads(gradient);
  }
  gradients.resize(inputs.size());
  return gradients;
}

}  // namespace tandem::internal
