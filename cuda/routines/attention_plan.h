// Plans attention, or its gradient, on cuDNN's fused kernels.
#pragma once

#include <cstdint>
#include <optional>

#include "cuda/routines/attention_spec.h"
#include "cuda/routines/cudnn_plan.h"

namespace tandem::internal::cuda {

// A plan's operands, in order. One that it lacks is null.
struct FusedOperand {
  enum : uint8_t {
    kQuery,  // These three lie as `fused_layout` says.
    kKey,
    kValue,
    kBias,  // Dense, of `bias_shape` and the query's type.
    kSeed,
    kOffset,
    kResultGrad,
    // The forward plan writes these two, and the backward plan reads them.
    kResult,
    kLogSumExp,  // Float32 [B, H, L].
    // The backward plan writes the rest.
    kQueryGrad,
    kKeyGrad,
    kValueGrad,
    kRowSums,        // Float32 scratch, [B, H, L].
    kQueryGradSums,  // Float32 scratch, [B, H, L, E].
    kCount
  };
};

// The layout in which cuDNN reads a query, key or value: one equivalent to
// `given` if it can, and else a dense one.
Layout fused_layout(const Layout& given);

// The shape of a mask [B, H, L, S], but 1 in those of the first three
// dimensions along which it repeats.
Shape bias_shape(const Layout& mask);

// Whether cuDNN of `version` (91900 is 9.19.0) is known to compute this right
// on `architecture` (90 is sm_90). It builds plans for more than it does.
bool is_fusable(const AttentionSpec& spec, int architecture, size_t version);

// Everything that the plan depends on.
Key attention_plan_key(const AttentionSpec& spec);

// Nothing if cuDNN has no engine.
std::optional<CudnnPlan> plan_attention(const Cudnn& cudnn,
                                        const CudnnTarget& target,
                                        const AttentionSpec& spec);

}  // namespace tandem::internal::cuda
