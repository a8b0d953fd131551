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

// `query` is [B, H, L, E], `key` [B, H, S, E] and `value` [B, H, S, V], all of
// float32 or of float64. `bias` is [B, H, L, S] or undefined. Returns
// [B, H, L, V].
Tensor attend(const char* name, const Tensor& query, const Tensor& key,
              const Tensor& value, const Tensor& bias,
              AttentionAttributes attributes);

TensorList attention_gradients(const FunctionContext& context);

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
