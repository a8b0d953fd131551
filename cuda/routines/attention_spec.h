// The sizes and inputs of a kAttention or kAttentionGrad, by name.
#pragma once

#include <cstdint>
#include <optional>

#include "tensor/ir/op_spec.h"

namespace tandem::internal::cuda {

struct AttentionSpec {
  explicit AttentionSpec(const OpSpec& spec)
      : is_gradient(spec.op == Op::kAttentionGrad),
        dtype(spec.dtype),
        attributes(spec.attributes.as<AttentionAttributes>()),
        query(spec.inputs[0].layout),
        key(spec.inputs[1].layout),
        value(spec.inputs[2].layout),
        mask(attributes.has_bias != 0 ? std::optional(spec.inputs[3])
                                      : std::nullopt),
        batch(query.shape[0]),
        heads(query.shape[1]),
        key_heads(key.shape[1]),
        queries(query.shape[2]),
        keys(key.shape[2]),
        features(query.shape[3]),
        value_features(value.shape[3]) {}

  bool is_causal() const { return attributes.causal != 0; }
  bool has_dropout() const { return attributes.dropout > 0; }

  // The positions among the operands of the RNG's key, which its counter
  // follows, and of what comes after kAttention's inputs.
  size_t rng_position() const { return mask ? 4 : 3; }
  size_t input_count() const {
    return rng_position() + (has_dropout() ? 2 : 0);
  }

  Shape result_shape() const { return {batch, heads, queries, value_features}; }

  bool is_gradient;
  DType dtype;
  AttentionAttributes attributes;
  Layout query, key, value;
  std::optional<OperandType> mask;
  int64_t batch, heads, key_heads, queries, keys, features, value_features;
};

// A [B, H, rows, columns] that lies in memory as [B, rows, H, columns], as the
// result and the gradients do.
inline Layout with_heads_inside(const Shape& shape) {
  return dense(shape, {0, 2, 1, 3});
}

}  // namespace tandem::internal::cuda
