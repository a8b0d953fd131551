// Attention in tiles, as a user meets it. Float64 takes the composite, so it
// serves as the reference.
#include <cmath>
#include <limits>
#include <utility>

#include "gmock/gmock.h"
#include "nn/io/test_files.h"
#include "tandem.h"

namespace tandem {
namespace {

using nn::AttentionOptions;
using nn::scaled_dot_product_attention;

// The result and the gradients of `order`, from the same random numbers.
Tensors differentiate(const Tensors& operands, DType dtype,
                      const AttentionOptions& options, int order) {
  Tensors x;
  for (const Tensor& operand : operands) {
    x.push_back(operand.detach().to(dtype).requires_grad_());
  }
  const Tensor y = scaled_dot_product_attention(x[0], x[1], x[2], options);
  Tensors found = grad({y.sin().sum()}, x, {.create_graph = order == 2});
  if (order == 2) {
    const Tensor length = found[0].square().sum();
    found = grad({length + found[1].sin().sum() + found[2].cos().sum()}, x);
  }
  found.push_back(y.detach());
  return found;
}

void expect_like_composite(const Tensors& operands,
                           const AttentionOptions& options) {
  for (const int order : {1, 2}) {
    const auto in_float32 = [&] {
      return differentiate(operands, DType::kFloat32, options, order);
    };
    auto compiled = compile(in_float32);
    manual_seed(1);
    const Tensors expected =
        differentiate(operands, DType::kFloat64, options, order);
    manual_seed(1);
    const Tensors eager = in_float32();
    manual_seed(1);
    const Tensors fused = compiled();
    EXPECT_THAT(compiled.explain(), testing::HasSubstr("attention"));
    for (size_t i = 0; i < expected.size(); ++i) {
      SCOPED_TRACE(testing::Message() << "order " << order << ", result " << i);
      ASSERT_EQ(eager[i].shape(), expected[i].shape());
      const double tolerance =
          1e-5 * (1 + expected[i].abs().max().item<double>());
      EXPECT_LT((eager[i] - expected[i]).abs().max().item<double>(), tolerance);
      EXPECT_LT((fused[i] - expected[i]).abs().max().item<double>(), tolerance);
    }
  }
}

// Rounding cannot move a draw past this probability.
constexpr double kDropout = 0.25;

TEST(Attention, TakesEveryKindOfMask) {
  manual_seed(0);
  const Tensors x{randn({2, 3, 70, 8}), randn({2, 3, 81, 8}),
                  randn({2, 3, 81, 5})};
  for (const Tensor& mask :
       {Tensor(), rand({70, 81}) < 0.03, rand({2, 1, 1, 81}) < 0.7,
        (rand({70, 1}) < 0.7).expand({3, 70, 81}), randn({2, 3, 70, 81}),
        randn({81}), randn({})}) {
    expect_like_composite(x, {.attn_mask = mask, .scale = 0.2});
    expect_like_composite(
        x, {.attn_mask = mask, .dropout_p = kDropout, .is_causal = true});
  }
}

TEST(Attention, BroadcastsBatchesOfAnyRank) {
  manual_seed(0);
  for (const auto& [queries, keys] : {std::pair<Shape, Shape>{{7, 4}, {9, 4}},
                                      {{3, 7, 4}, {9, 4}},
                                      {{2, 3, 7, 4}, {2, 1, 9, 4}},
                                      {{2, 2, 3, 7, 4}, {2, 2, 1, 9, 4}}}) {
    const Tensors x{randn(queries), randn(keys), randn(keys)};
    Shape mask = queries;
    mask.back() = 9;
    mask[0] = 1;
    expect_like_composite(x, {.attn_mask = randn(mask), .dropout_p = kDropout});
  }
}

TEST(Attention, AdjacentHeadsShareAKeyAndAValue) {
  manual_seed(0);
  for (const Shape& queries : {Shape{6, 7, 4}, {2, 6, 7, 4}, {3, 2, 6, 7, 4}}) {
    const Tensors x{randn(queries), randn({2, 9, 4}), randn({3, 9, 5})};
    const Tensor mask = randn({6, 7, 9});
    const Tensor grouped = scaled_dot_product_attention(
        x[0], x[1], x[2], {.attn_mask = mask, .enable_gqa = true});
    const Tensor repeated =
        scaled_dot_product_attention(x[0], x[1].repeat_interleave(3, 0),
                                     x[2].repeat_interleave(2, 0), {mask});
    EXPECT_EQ(grouped.to_vector<float>(), repeated.to_vector<float>());
    expect_like_composite(
        x, {.attn_mask = mask, .dropout_p = kDropout, .enable_gqa = true});
  }
}

TEST(Attention, GroupsOfHeadsMustBeWholeAndAskedFor) {
  const auto attend = [](const Shape& query, const Shape& key, bool gqa) {
    return [=] {
      scaled_dot_product_attention(ones(query), ones(key), ones(key),
                                   {.enable_gqa = gqa});
    };
  };
  EXPECT_THAT(attend({6, 3, 4}, {2, 5, 4}, false),
              test::throws_with("[6]", "[2]"));
  EXPECT_THAT(attend({6, 3, 4}, {4, 5, 4}, true),
              test::throws_with("must divide", "[4, 5, 4]"));
  EXPECT_THAT(attend({1, 3, 4}, {4, 5, 4}, true),
              test::throws_with("must divide", "[1, 3, 4]"));
  EXPECT_THAT(attend({6, 3, 4}, {0, 5, 4}, true),
              test::throws_with("must divide", "[0, 5, 4]"));
  EXPECT_THAT(attend({3, 4}, {5, 4}, true),
              test::throws_with("enable_gqa", "[3, 4]"));
}

// A log-sum-exp in one float would lose the sum beside such a score.
TEST(Attention, AHugeFiniteMaskOnEveryKeyWeighsThemEqually) {
  const Tensor x = ones({4, 2});
  for (const float huge : {-1e9F, std::numeric_limits<float>::lowest()}) {
    const Tensor value = ones({4, 2}, {.requires_grad = true});
    const Tensor y =
        scaled_dot_product_attention(x, x, value, {full({4}, huge)});
    EXPECT_THAT(y.to_vector<float>(), testing::Each(1));
    EXPECT_THAT(grad({y.sum()}, {value})[0].to_vector<float>(),
                testing::Each(1));
  }
}

TEST(Attention, ANanReachesTheQueriesThatSeeIt) {
  const Tensor x = ones({3, 1});
  const Tensor y = scaled_dot_product_attention(x, tensor({0, NAN, 0}, {3, 1}),
                                                x, {.is_causal = true});
  EXPECT_THAT(y.to_vector<float>(),
              testing::ElementsAre(1, testing::IsNan(), testing::IsNan()));
}

TEST(Attention, CopiesNeitherItsHeadsNorTheirResult) {
  auto attend = compile([](const Tensor& qkv) {
    Tensors parts = qkv.chunk(3, 2);
    for (Tensor& part : parts) {
      part = part.unflatten(2, {4, -1}).transpose(1, 2);
    }
    return scaled_dot_product_attention(parts[0], parts[1], parts[2])
        .transpose(1, 2)
        .flatten(2);
  });
  attend(rand({2, 10, 96}));
  EXPECT_EQ(attend.stats().kernel_launches, 1);
}

TEST(Attention, MemoryGrowsLinearlyWithTheLength) {
  const auto peak_bytes = [](int64_t length) {
    const Tensor x = randn({1, 2, length, 16}, {.requires_grad = true});
    const Tensor mask = rand({length}) < 0.9;
    const int64_t before = memory_stats().live_bytes;
    reset_peak_memory();
    scaled_dot_product_attention(x, x, x,
                                 {.attn_mask = mask, .is_causal = true})
        .sum()
        .backward();
    return memory_stats().peak_bytes - before;
  };
  const int64_t brief = peak_bytes(1024);
  const int64_t lengthy = peak_bytes(10240);
  EXPECT_LE(lengthy, 10 * brief) << brief;
}

TEST(Attention, ACausalLayerWithPaddingNeedsNoSquareMask) {
  manual_seed(0);
  constexpr int64_t kLength = 1000;
  const nn::MultiheadAttention layer(8, 2);
  const Tensor x = randn({kLength, 2, 8});
  const Tensor padding = rand({2, kLength}) < 0.3;
  const NoGradGuard no_grad;
  const Tensor expected =
      layer(x, x, x,
            {.key_padding_mask = padding,
             .need_weights = false,
             .attn_mask = ones({kLength, kLength}, {DType::kBool}).triu(1)})
          .output;
  const int64_t before = memory_stats().live_bytes;
  reset_peak_memory();
  const Tensor y = layer(x, x, x,
                         {.key_padding_mask = padding,
                          .need_weights = false,
                          .is_causal = true})
                       .output;
  EXPECT_LT(memory_stats().peak_bytes - before, kLength * kLength);
  EXPECT_LT((y - expected).abs().max().item<double>(), 1e-5);
}

TEST(Attention, RefusesMixedTypesAndBadProbabilities) {
  const Tensor x = ones({2, 2});
  EXPECT_THAT(
      [&] { scaled_dot_product_attention(x, x, x.to(DType::kFloat64)); },
      test::throws_with("scaled_dot_product_attention", "float64"));
  EXPECT_THAT(
      [&] { scaled_dot_product_attention(x, x, x, {.dropout_p = 1.5}); },
      test::throws_with("dropout_p", "1.5"));
}

}  // namespace
}  // namespace tandem
