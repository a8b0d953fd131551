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

class AttentionAtRandom : public Attention,
                          public testing::WithParamInterface<int> {};

// The case's number says along which dimensions its mask repeats, if it has
// one.
TEST_P(AttentionAtRandom, IsTheComposite) {
  const int form = GetParam() % 10;
  manual_seed(GetParam());
  const int64_t batch = 2, heads = 4;
  const int64_t queries = one_of({2, 17, 64, 128, 197, 384});
  const int64_t keys = one_of({queries, queries, 3, 77, 192, 256, 391});
  const int64_t features = one_of({8, 32, 64, 64, 80, 128, 192, 256});
  AttentionCall call = AttentionCall::random(
      {batch, heads, queries, features},
      {batch, one_of({1, 2, heads, heads}), keys, features},
      {.is_causal = one_of({0, 0, 1}) == 1, .enable_gqa = true});
  if (form < 8) {
    const Shape shape{(form & 1) != 0 ? batch : 1, (form & 2) != 0 ? heads : 1,
                      (form & 4) != 0 ? queries : 1, keys};
    call.options.attn_mask = one_of({0, 1}) == 1
                                 ? rand(shape) < 0.7
                                 : randn(shape).to(DType::kBFloat16);
    call.options.attn_mask.select(3, 0).fill_(1);  // No query is blind.
  }
  expect_as_composite(call,
                      one_of({0, 1}) == 1 ? DType::kFloat16 : DType::kBFloat16,
                      AttentionPath::kEither);
}

INSTANTIATE_TEST_SUITE_P(Attention, AttentionAtRandom, testing::Range(0, 40));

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
