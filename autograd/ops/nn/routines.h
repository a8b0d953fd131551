// The routines whose gradients are routines too.
#pragma once

#include <cstdint>
#include <vector>

#include "autograd/function.h"
#include "autograd/tensor.h"
#include "tensor/ir/op.h"

namespace tandem::internal {

// Attention on batches of heads, and its gradient: the routines kAttention and
// kAttentionGrad, and their composites.

// `query` is [B, H, L, E], `key` [B, K, S, E] and `value` [B, K, S, V], and
// `mask` is [B, H, L, S] or undefined. Returns [B, H, L, V]. A half type is
// offered to the device's fused kernels, and widened if they decline. The CPU
// takes neither a half type, nor K < H, nor a mask of another type.
Tensor attend(const char* name, const Tensor& query, const Tensor& key,
              const Tensor& value, const Tensor& mask,
              AttentionAttributes attributes);

TensorList attention_gradients(const FunctionContext& context);

// What a mask adds to scores of `dtype`.
Tensor additive_mask(const Tensor& mask, DType dtype);

// Repeats each head (dimension -3) of `x` in place, to make `heads` of them.
Tensor repeat_heads(const Tensor& x, int64_t heads);

// Padding and interpolation: the routine kResample, and its composite.

struct ResampledDim {
  int64_t dim;
  ResampledAxis axis;
};

// `dims` are in descending order. The result's dimensions lie in memory in the
// same order as those of `x`, so a channels-last image stays so.
Tensor resample(const char* name, const Tensor& x, Resampling mode,
                const std::vector<ResampledDim>& dims, double fill = 0);

// The routine itself, on [outer, height, width, inner].
Tensor resample_planes(const char* name, const Tensor& x,
                       const ResampleAttributes& attributes);

TensorList resample_gradient(const FunctionContext& context);

}  // namespace tandem::internal
