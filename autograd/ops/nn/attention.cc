#include <array>
#include <cmath>
#include <optional>
#include <utility>

#include "autograd/ops/common.h"
#include "autograd/ops/nn/routines.h"
#include "tensor/core/apply.h"
#include "tensor/ir/random_bits.h"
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
      : inputs_(inputs),
        attributes_(attributes),
        key_(repeat_heads(inputs[1], query().size(1))),
        value_(repeat_heads(inputs[2], query().size(1))),
        weights_(weights()) {
    if (attributes.dropout > 0) {
      kept_ = draws() >= attributes.dropout;
    }
  }

  Tensor result() const { return matmul(dropped(weights_), value_); }

  TensorList gradients(const Tensor& g) const {
    const Tensor slopes = dropped(matmul(g, value_.transpose(2, 3)));
    const Tensor score_grad = weights_ *
                              (slopes - (weights_ * slopes).sum(3, true)) *
                              attributes_.scale;
    return {
        swap_heads(matmul(score_grad, key_)),
        swap_heads(sum_groups(matmul(score_grad.transpose(2, 3), query()))),
        swap_heads(sum_groups(matmul(dropped(weights_).transpose(2, 3), g)))};
  }

 private:
  const Tensor& query() const { return inputs_[0]; }

  // The gradient of repeat_heads.
  Tensor sum_groups(const Tensor& x) const {
    const int64_t heads = inputs_[1].size(1);
    return x.size(1) == heads ? x : x.unflatten(1, {heads, -1}).sum(2);
  }

  Tensor weights() const {
    Tensor scores = matmul(query(), key_.transpose(2, 3)) * attributes_.scale;
    if (attributes_.has_bias != 0) {
      scores = scores + additive_mask(inputs_[3], scores.dtype());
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
  Tensor key_, value_, weights_, kept_;
};

// `inputs` with the query, key and value in float32.
TensorList widen_heads(TensorList inputs) {
  for (size_t i = 0; i < 3; ++i) {
    inputs[i] = tandem::widened(inputs[i]);
  }
  return inputs;
}

// An additive mask as the fused kernels of `dtype` apply it: each row is
// shifted if its peak is far from 0, and rounded
// (cuda/device/attention_bias.h).
Tensor as_fused_bias(const Tensor& mask, DType dtype, bool causal) {
  constexpr double kMaxPeak = 64;
  Tensor bias = mask.to(DType::kFloat32);
  if (causal) {
    bias = where(ones_like(bias, {DType::kBool}).tril(), bias, -INFINITY);
  }
  const Tensor peak = bias.amax(3, true);
  const Tensor is_far = (peak.abs() > kMaxPeak) * (peak != -INFINITY);
  return (bias - where(is_far, peak, 0)).to(dtype).to(DType::kFloat32);
}

// `inputs`, and then the RNG's key and counter if there is dropout.
TensorList with_draws(TensorList inputs, const std::optional<Draws>& draws) {
  if (draws) {
    for (const uint64_t number : {draws->key, draws->counter}) {
      inputs.push_back(
          tandem::full({}, number, {DType::kInt64, inputs[0].device()}));
    }
  }
  return inputs;
}

// kAttention's result, [B, L, H, V], or else that of `fallback`.
Tensor run_attention(const char* name, const TensorList& inputs,
                     const AttentionAttributes& attributes,
                     absl::FunctionRef<Tensor()> fallback) {
  const Tensor& query = inputs[0];
  const ResultType statistics{{query.size(0), query.size(1),
                               attributes.fused != 0 ? 1 : 2, query.size(2)},
                              widened(query.dtype())};
  ResultType result = with_heads_inside(query, inputs[2]);
  result.dtype = attributes.fused != 0 ? result.dtype : statistics.dtype;
  return run_routine(name, Op::kAttention, inputs, {result, statistics},
                     Attributes::of(attributes),
                     [&] { return TensorList{fallback()}; })[0];
}

// For inputs of a half type, the result is float32.
Tensor attend_unfused(const char* name, const TensorList& inputs,
                      const AttentionAttributes& attributes) {
  if (is_half(inputs[0].dtype())) {
    return run_attention(name, inputs, attributes, [&] {
      return attend_unfused(name, widen_heads(inputs), attributes);
    });
  }
  const auto whole = [&] {
    return swap_heads(WholeAttention(inputs, attributes).result());
  };
  // The gradient of a mask is as large as the scores anyway.
  const bool mask_learns = attributes.has_bias != 0 &&
                           inputs[3].requires_grad() && is_grad_enabled();
  return mask_learns ? whole() : run_attention(name, inputs, attributes, whole);
}

// The gradients of the query, key and value, with their heads inside. `outputs`
// are kAttention's, and `g` is the gradient of its result.
TensorList run_attention_grad(const TensorList& inputs,
                              const TensorList& outputs, const Tensor& g,
                              AttentionAttributes attributes) {
  // A forward pass in a half type may have a backward pass that is widened.
  // After a fused one, the device ignores `outputs`.
  const DType dtype = inputs[0].dtype();
  const auto widened_gradients = [&] {
    TensorList wide = widen_heads(inputs);
    if (std::exchange(attributes.fused, 0) != 0) {
      if (attributes.dropout > 0) {
        fail(
            "scaled_dot_product_attention: only cuDNN's fused kernels know the "
            "dropout mask that they drew, and they have no second derivative; "
            "for create_graph, turn off cuda::Settings::fused_attention");
      }
      if (attributes.has_bias != 0 && is_floating(inputs[3].dtype())) {
        wide[3] = as_fused_bias(inputs[3], dtype, attributes.causal != 0);
      }
    }
    TensorList gradients =
        run_attention_grad(wide, outputs, tandem::widened(g), attributes);
    for (Tensor& gradient : gradients) {
      gradient = gradient.to(dtype);
    }
    return gradients;
  };
  TensorList operands = inputs;
  operands.insert(operands.end(), {g, outputs[0], outputs[1]});
  return run_routine(
      "attention_grad", Op::kAttentionGrad, operands,
      {with_heads_inside(inputs[0], inputs[0]),
       with_heads_inside(inputs[1], inputs[1]),
       with_heads_inside(inputs[2], inputs[2])},
      Attributes::of(attributes), [&] {
        return is_half(dtype) ? widened_gradients()
                              : WholeAttention(inputs, attributes).gradients(g);
      });
}

}  // namespace

Tensor additive_mask(const Tensor& mask, DType dtype) {
  return (mask.dtype() == DType::kBool ? where(mask, 0, -INFINITY) : mask)
      .to(dtype);
}

Tensor repeat_heads(const Tensor& x, int64_t heads) {
  if (x.size(-3) == heads) {
    return x;
  }
  const Tensor single = x.unsqueeze(-3);
  Shape shape = single.shape();
  shape[shape.size() - 3] = heads / x.size(-3);
  return single.expand(shape).flatten(-4, -3);
}

Tensor attend(const char* name, const Tensor& query, const Tensor& key,
              const Tensor& value, const Tensor& mask,
              AttentionAttributes attributes) {
  const Shape scores{query.size(0), query.size(1), query.size(2), key.size(2)};
  check_shape(name, scores);
  TensorList inputs{query, key, value};
  attributes.has_bias = mask.defined() ? 1 : 0;
  if (mask.defined()) {
    inputs.push_back(mask);
  }
  std::optional<Draws> draws;
  if (attributes.dropout > 0) {
    draws = take_draws(numel(scores));
  }
  if (!is_half(query.dtype())) {
    return swap_heads(
        attend_unfused(name, with_draws(inputs, draws), attributes));
  }
  // A vendor's generator may step its counter in any way, so each call gets a
  // key of its own.
  std::optional<Draws> own_draws;
  if (draws) {
    own_draws = {random_bits(draws->key, draws->counter), 0};
  }
  AttentionAttributes fused = attributes;
  fused.fused = 1;
  return swap_heads(
      run_attention(name, with_draws(inputs, own_draws), fused, [&] {
        return attend_unfused(name, with_draws(inputs, draws), attributes)
            .to(query.dtype());
      }));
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
  TensorList gradients = run_attention_grad(
      inputs, {context.saved(count), context.saved(count + 1)},
      swap_heads(context.grad()), attributes);
  for (Tensor& gradient : gradients) {
    gradient = swap_heads(gradient);
  }
  gradients.resize(inputs.size());
  return gradients;
}

}  // namespace tandem::internal
