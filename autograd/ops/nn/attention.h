// Attention on batches of heads, and its gradient: the routines kAttention and
// kAttentionGrad, and their composites.
#pragma once

#include "autograd/function.h"
#include "autograd/tensor.h"
#include "tensor/ir/op.h"

namespace tandem::internal {

// `query` is [B, H, L, E], `key` [B, H, S, E] and `value` [B, H, S, V], all of
// float32 or of float64. `bias` is [B, H, L, S] or undefined. Returns
// [B, H, L, V].
Tensor attend(const char* name, const Tensor& query, const Tensor& key,
              const Tensor& value, const Tensor& bias,
              AttentionAttributes attributes);

TensorList attention_gradients(const FunctionContext& context);

}  // namespace tandem::internal
