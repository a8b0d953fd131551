// Attention at sizes that are beyond an emulator, and fill many of cuDNN's
// tiles.
#include "tests/cuda/checks/attention.h"

namespace tandem::test {
namespace {

using AttentionLarge = Attention;

TEST_F(AttentionLarge, EachFormIsTheComposite) {
  const Tensor lengths = tensor({333, 200}).view({2, 1, 1, 1});
  for (const AttentionCall& call :
       {AttentionCall::random({1, 4, 1024, 64}, {1, 4, 1024, 64},
                              {.is_causal = true}),
        AttentionCall::random({2, 3, 197, 64}, {2, 3, 197, 64}),
        AttentionCall::random(
            {2, 8, 300, 128}, {2, 2, 333, 128},
            {.attn_mask = arange(333) < lengths, .enable_gqa = true}),
        // The first tiles of keys are hidden from the later queries.
        AttentionCall::random(
            {1, 2, 640, 40}, {1, 2, 640, 40},
            {.attn_mask = arange(640).unsqueeze(1) - arange(640) < 100,
             .is_causal = true}),
        // On Hopper, only the forward pass of this one is fused.
        AttentionCall::random({1, 2, 704, 64}, {1, 2, 704, 64},
                              {.attn_mask = rand({704, 704}) < 0.5})}) {
    expect_as_composite(call, DType::kBFloat16, AttentionPath::kFused);
    expect_as_composite(call, DType::kFloat32, AttentionPath::kBlocks);
  }
}

// All the scores of the longer would take 8 GiB in float32.
TEST_F(AttentionLarge, MemoryGrowsLinearlyWithTheLength) {
  for (const DType dtype : {DType::kBFloat16, DType::kFloat32}) {
    for (const bool compiled : {false, true}) {
      EXPECT_LE(attention_peak_bytes(1 << 15, dtype, compiled),
                10 * attention_peak_bytes(1 << 12, dtype, compiled))
          << dtype << (compiled ? ", compiled" : ", eager");
    }
  }
}

}  // namespace
}  // namespace tandem::test
