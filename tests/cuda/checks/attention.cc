// Attention on cuDNN's fused kernels and in blocks of queries, against the
// CPU's composite.
#include "tests/cuda/checks/attention.h"

#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "nn/io/test_files.h"

namespace tandem::test {
namespace {

using nn::AttentionOptions;
using nn::scaled_dot_product_attention;
using enum AttentionPath;

constexpr DType kHalves[] = {DType::kBFloat16, DType::kFloat16};
constexpr DType kBFloat16 = DType::kBFloat16;

Tensor exactly(const Tensor& x) {
  return x.detach().to(Device::cpu()).to(DType::kFloat64);
}

Tensors leaves(const Tensors& operands, Device device, DType dtype) {
  Tensors all;
  for (const Tensor& x : operands) {
    all.push_back(x.detach().to(dtype).to(device).detach().requires_grad_());
  }
  return all;
}

// These are exact in every type.
Tensor result_gradient(const Tensor& y) {
  const Tensor steps = arange(y.numel(), {.device = y.device()});
  return ((steps * 7).remainder(17) / 8 - 1).to(y.dtype()).view(y.shape());
}

void expect_all_near(const Tensors& actual, const Tensors& expected) {
  constexpr const char* kNames[] = {"result", "dQ", "dK", "dV"};
  for (size_t i = 0; i < expected.size(); ++i) {
    EXPECT_TRUE(is_near(actual[i], expected[i])) << kNames[i];
  }
}

// On the CPU in float64, from the values of `operands` on the GPU.
Tensors composite_of(const Tensors& operands, const AttentionOptions& options) {
  return attend_and_differentiate(
      leaves(operands, Device::cpu(), DType::kFloat64), options);
}

}  // namespace

AttentionCall AttentionCall::random(const Shape& query, const Shape& key,
                                    AttentionOptions options) {
  return {{randn(query), randn(key), randn(key)}, std::move(options)};
}

Tensors attend_and_differentiate(const Tensors& operands,
                                 const AttentionOptions& options) {
  const Tensor y = scaled_dot_product_attention(operands[0], operands[1],
                                                operands[2], options);
  Tensors all = grad({(y * result_gradient(y)).sum()}, operands);
  all.insert(all.begin(), y.detach());
  return all;
}

bool has_fused_kernels() {
  const cuda::Settings settings = cuda::settings();
  return gpu().stream.properties().architecture >= 80 &&
         settings.fused_attention && settings.half_tensor_cores &&
         !settings.deterministic;
}

// Only cuDNN's statistics are [B, H, 1, L].
bool runs_fused(const std::string& explanation) {
  return testing::Matches(testing::ContainsRegex(
      R"(attention -> \[[0-9, ]*\], \[[0-9]+, [0-9]+, 1, )"))(explanation);
}

// A fused kernel rounds its weights, their gradients and its results, each by
// up to 2^-8 in bfloat16 and 2^-11 in float16.
testing::AssertionResult is_near(const Tensor& actual, const Tensor& expected) {
  const double tolerance = actual.dtype() == DType::kBFloat16  ? 0x1p-6
                           : actual.dtype() == DType::kFloat16 ? 0x1p-9
                           : actual.dtype() == DType::kFloat32 ? 1e-5
                                                               : 1e-13;
  if (actual.shape() != expected.shape()) {
    return testing::AssertionFailure()
           << actual.shape() << " should be " << expected.shape();
  }
  const auto error =
      (exactly(actual) - exactly(expected)).abs().max().item<double>();
  const auto largest = exactly(expected).abs().max().item<double>();
  return error <= tolerance * largest ? testing::AssertionSuccess()
                                      : testing::AssertionFailure()
                                            << actual.dtype() << " is off by "
                                            << error << " of " << largest;
}

void expect_as_composite(const AttentionCall& call, DType dtype,
                         AttentionPath path) {
  SCOPED_TRACE(testing::Message()
               << dtype << " " << call.operands[0].shape() << " by "
               << call.operands[1].shape()
               << (call.options.is_causal ? ", causal" : ""));
  const Tensors operands = leaves(call.operands, kGpu, dtype);
  AttentionOptions options = call.options;
  if (options.attn_mask.defined()) {
    options.attn_mask = options.attn_mask.to(kGpu);
  }
  const auto on_gpu = [&] {
    return attend_and_differentiate(operands, options);
  };
  auto compiled = compile(on_gpu);
  const auto seeded = [](auto&& f) {
    manual_seed(1);
    return f();
  };
  const Tensors expected =
      seeded([&] { return composite_of(operands, call.options); });
  expect_all_near(seeded(on_gpu), expected);
  expect_all_near(seeded(compiled), expected);
  EXPECT_THAT(compiled.explain(), testing::HasSubstr("attention_grad"));
  if (path != kEither) {
    EXPECT_EQ(runs_fused(compiled.explain()),
              path == kFused && has_fused_kernels());
  }
}

int64_t attention_peak_bytes(int64_t length, DType dtype, bool compiled) {
  const Tensor x = randn({1, 2, length, 8}, {dtype, kGpu, true});
  const Tensor mask = rand({length}, {.device = kGpu}) < 0.9;
  const auto step = [&] {
    const Tensor y = scaled_dot_product_attention(
        x, x, x, {.attn_mask = mask, .is_causal = true});
    return grad({y.sum()}, {x})[0];
  };
  const int64_t before = memory_stats(kGpu).live_bytes;
  reset_peak_memory(kGpu);
  compiled ? compile(step)() : step();
  cuda::synchronize();
  return memory_stats(kGpu).peak_bytes - before;
}

namespace {

TEST_F(Attention, IsFusedInBothHalfTypes) {
  for (const DType dtype : kHalves) {
    for (const bool causal : {false, true}) {
      expect_as_composite(AttentionCall::random({2, 2, 13, 16}, {2, 2, 13, 16},
                                                {.is_causal = causal}),
                          dtype, kFused);
    }
  }
}

TEST_F(Attention, TakesOtherLengthsAndWidthsOfKeysAndValues) {
  for (const int64_t keys : {5, 37}) {
    AttentionCall call = AttentionCall::random(
        {1, 2, 11, 8}, {1, 2, keys, 8}, {.is_causal = true, .scale = 0.2});
    call.operands[2] = randn({1, 2, keys, 24});
    expect_as_composite(call, kBFloat16, kFused);
    expect_as_composite(call, DType::kFloat32, kBlocks);
  }
}

TEST_F(Attention, SharesKeysAmongGroupsOfHeads) {
  // One head of keys broadcasts without the option.
  for (const int64_t key_heads : {1, 2}) {
    const AttentionCall call = AttentionCall::random(
        {2, 6, 5, 8}, {2, key_heads, 7, 8},
        {.attn_mask = rand({6, 5, 7}) < 0.8, .enable_gqa = key_heads > 1});
    expect_as_composite(call, kBFloat16, kFused);
    expect_as_composite(call, DType::kFloat32, kBlocks);
  }
  AttentionCall uneven =
      AttentionCall::random({1, 6, 5, 8}, {1, 2, 7, 8}, {.enable_gqa = true});
  uneven.operands[2] = randn({1, 3, 7, 8});
  expect_as_composite(uneven, kBFloat16, kFused);
}

TEST_F(Attention, TakesEveryKindOfMask) {
  const Tensor left_padding = arange(35) >= tensor({0, 4}).view({2, 1, 1, 1});
  const Tensor rounded = (randn({2, 2, 7, 35}) * 3).to(kBFloat16);
  struct Form {
    Tensor mask;
    bool causal;
    AttentionPath path = kFused;
  };
  for (const Form& form :
       std::vector<Form>{{rand({7, 35}) < 0.5, false},
                         {rand({35, 7}).t() < 0.5, true},
                         {left_padding, false},
                         {left_padding, true},
                         {rounded, true},
                         {rounded[0][0][0].to(DType::kFloat32), false},
                         {rounded[0][0][0][0], false},
                         // A bias for cuDNN would be larger than these two.
                         {rand({7, 1}) < 0.7, false, kBlocks},
                         {rounded[0][0][0], true, kBlocks}}) {
    SCOPED_TRACE(testing::Message()
                 << form.mask.dtype() << " mask " << form.mask.shape());
    const AttentionCall call = AttentionCall::random(
        {2, 2, 7, 8}, {2, 2, 35, 8},
        {.attn_mask = form.mask, .is_causal = form.causal});
    expect_as_composite(call, kBFloat16, form.path);
    expect_as_composite(call, DType::kFloat32, kBlocks);
  }
}

TEST_F(Attention, AQueryThatSeesNoKeyGivesZeros) {
  // The first three queries see nothing.
  const Tensor seen = arange(9, {.device = kGpu}) >= 3;
  const Tensor rows = seen.unsqueeze(1).expand({9, 9}).contiguous();
  for (const DType dtype : {kBFloat16, DType::kFloat16, DType::kFloat32}) {
    for (const AttentionOptions& options :
         {AttentionOptions{.attn_mask = rows},
          {.attn_mask = where(rows, 0, -INFINITY), .dropout_p = 0.25},
          {.attn_mask = seen, .is_causal = true}}) {
      const Tensors all = attend_and_differentiate(
          leaves(AttentionCall::random({1, 2, 9, 8}, {1, 2, 9, 8}).operands,
                 kGpu, dtype),
          options);
      for (const size_t i : {0, 1}) {
        EXPECT_THAT(all[i].narrow(2, 0, 3).to_vector<float>(),
                    testing::Each(0));
      }
      for (const Tensor& x : all) {
        EXPECT_TRUE(std::isfinite(exactly(x).sum().item<double>())) << dtype;
      }
    }
  }
}

// A fused kernel gives what exact arithmetic does, in which a constant mask
// changes nothing. Float32 loses the scores beside it, as on the CPU.
TEST_F(Attention, AHugeFiniteMaskOnEveryKeyLeavesWeightsThatSumToOne) {
  const Tensors given =
      AttentionCall::random({1, 2, 5, 8}, {1, 2, 6, 8}).operands;
  for (const float huge : {-1e9F, std::numeric_limits<float>::lowest()}) {
    const Tensor mask = full({5, 6}, huge);
    for (const DType dtype : {kBFloat16, DType::kFloat16, DType::kFloat32}) {
      const Tensors operands = leaves(given, kGpu, dtype);
      expect_all_near(
          attend_and_differentiate(operands, {mask.to(kGpu)}),
          is_half(dtype) && has_fused_kernels()
              ? composite_of(operands, {})
              : attend_and_differentiate(
                    leaves(operands, Device::cpu(), DType::kFloat32), {mask}));
    }
  }
}

// Every score is near -120, where cuDNN's backward kernels overflow in the
// padding of a tile: NVIDIA/cudnn-frontend#1072 and pytorch/pytorch#196678.
TEST_F(Attention, VeryNegativeScoresGiveFiniteGradients) {
  struct Form {
    int64_t queries, keys;
    AttentionOptions options;
  };
  const Tensor all_seen = ones({64}, {DType::kBool, kGpu});
  for (const Form& form : std::vector<Form>{{1, 128, {}},
                                            {8, 64, {all_seen}},
                                            {8, 64, {all_seen, 0.25}},
                                            {8, 192, {}},
                                            {8, 64, {.is_causal = true}},
                                            {66, 64, {.is_causal = true}}}) {
    SCOPED_TRACE(testing::Message() << form.queries << " by " << form.keys);
    const Tensor first = arange(16) == 0;
    const Tensors operands =
        leaves({where(first, 1, randn({1, 1, form.queries, 16})),
                where(first, -480, randn({1, 1, form.keys, 16})),
                randn({1, 1, form.keys, 16})},
               kGpu, kBFloat16);
    const Tensors all = attend_and_differentiate(operands, form.options);
    for (const Tensor& x : all) {
      EXPECT_TRUE(std::isfinite(exactly(x).sum().item<double>()));
    }
    if (form.options.dropout_p == 0) {
      const Tensors expected =
          composite_of(operands, {.is_causal = form.options.is_causal});
      EXPECT_TRUE(is_near(all[0], expected[0]));
      EXPECT_TRUE(is_near(all[3], expected[3]));
    }
  }
}

// Rounding cannot move a draw past this probability.
constexpr double kAttentionDropout = 0.25;

TEST_F(Attention, WhatCudnnRefusesRunsInBlocksWithTheCpusDropout) {
  const AttentionOptions dropping{.dropout_p = kAttentionDropout};
  const AttentionCall usual =
      AttentionCall::random({2, 2, 5, 8}, {2, 2, 6, 8}, dropping);
  expect_as_composite(usual, DType::kFloat64, kBlocks);
  for (const AttentionCall& call :
       {AttentionCall::random({2, 2, 5, 12}, {2, 2, 6, 12}, dropping),
        AttentionCall::random({2, 2, 1, 8}, {2, 2, 6, 8}, dropping),
        AttentionCall::random({2, 2, 5, 8}, {2, 2, 6, 8}, {.dropout_p = 1}),
        AttentionCall::random({2, 2, 5, 8}, {2, 2, 6, 8}, {.scale = -0.5})}) {
    expect_as_composite(call, kBFloat16, kBlocks);
  }
  for (const cuda::Settings& settings : {cuda::Settings{.deterministic = true},
                                         {.half_tensor_cores = false},
                                         {.fused_attention = false}}) {
    cuda::set_settings(settings);
    expect_as_composite(usual, kBFloat16, kBlocks);
  }
}

// 260 queries are two blocks, and the second of them sees more keys.
TEST_F(Attention, BlocksOfQueriesAddUpToTheWhole) {
  expect_as_composite(AttentionCall::random({1, 4, 260, 2}, {1, 2, 9, 2},
                                            {.attn_mask = randn({4, 260, 9}),
                                             .dropout_p = kAttentionDropout,
                                             .enable_gqa = true}),
                      DType::kFloat32, kBlocks);
  expect_as_composite(AttentionCall::random(
                          {260, 2}, {263, 2},
                          {.dropout_p = kAttentionDropout, .is_causal = true}),
                      DType::kFloat32, kBlocks);
}

// With the identity for a value, the result shows which weights were kept.
Tensor kept_weights(const Tensors& operands, const Tensor& mask = {}) {
  const Tensor& value = operands[2];
  const Tensor identity = eye(value.size(2), {value.dtype(), kGpu});
  return scaled_dot_product_attention(
             operands[0], operands[1],
             identity.expand(value.shape()).contiguous(),
             {.attn_mask = mask,
              .dropout_p = kAttentionDropout,
              .enable_gqa = true})
             .detach() != 0;
}

Tensors dropout_operands() {
  return leaves(AttentionCall::random({2, 4, 12, 16}, {2, 2, 16, 16}).operands,
                kGpu, kBFloat16);
}

void expect_both_passes_to_drop_alike(const Tensor& mask) {
  const Tensors operands = dropout_operands();
  const Tensor moved = mask.defined() ? mask.to(kGpu) : mask;
  manual_seed(1);
  const Tensor kept = kept_weights(operands, moved).to(Device::cpu());

  const Tensors x = leaves(operands, Device::cpu(), DType::kFloat64);
  const auto for_each_head = [](const Tensor& shared) {
    return shared.repeat_interleave(2, 1);
  };
  const Tensor scores = matmul(x[0], for_each_head(x[1]).transpose(2, 3)) / 4;
  const Tensor weights =
      (mask.defined() ? where(mask, scores, -INFINITY) : scores).softmax(3);
  const Tensor y =
      matmul(weights * kept / (1 - kAttentionDropout), for_each_head(x[2]));
  Tensors expected = grad({(y * result_gradient(y)).sum()}, x);
  expected.insert(expected.begin(), y);

  // The settings of the forward pass decide for both.
  manual_seed(1);
  const Tensor actual = scaled_dot_product_attention(
      operands[0], operands[1], operands[2],
      {.attn_mask = moved, .dropout_p = kAttentionDropout, .enable_gqa = true});
  cuda::set_settings({.fused_attention = false});
  Tensors all = grad({(actual * result_gradient(actual)).sum()}, operands);
  all.insert(all.begin(), actual);
  expect_all_near(all, expected);
}

TEST_F(Attention, TheBackwardPassDropsWhatTheForwardPassDid) {
  expect_both_passes_to_drop_alike({});
}

TEST_F(Attention, SoItDoesWithAPaddingMask) {
  expect_both_passes_to_drop_alike(arange(16) <
                                   tensor({16, 9}).view({2, 1, 1, 1}));
}

TEST_F(Attention, EachCallDrawsANewMaskAndCompiledCallsTheSame) {
  const Tensors operands = dropout_operands();
  auto compiled = compile([&] { return kept_weights(operands); });
  Tensors masks;
  manual_seed(1);
  for (int call = 0; call < 4; ++call) {
    masks.push_back(kept_weights(operands));
  }
  manual_seed(1);
  for (const Tensor& mask : masks) {
    EXPECT_TRUE(agree(compiled(), mask));
  }
  EXPECT_EQ(runs_fused(compiled.explain()), has_fused_kernels());
  // Of 1,536 draws or half as many, each share is within 5 standard deviations.
  const auto share = [](const Tensor& x) {
    return exactly(x).mean().item<double>();
  };
  const double differing = 2 * kAttentionDropout * (1 - kAttentionDropout);
  for (size_t i = 1; i < masks.size(); ++i) {
    EXPECT_NEAR(share(masks[i]), 1 - kAttentionDropout, 0.056);
    EXPECT_NEAR(share(masks[i] != masks[i - 1]), differing, 0.062);
    EXPECT_NEAR(share(masks[i][0] != masks[i][1]), differing, 0.088);
  }
}

TEST_F(Attention, ASecondDerivativeIsTheCompositesOrAnError) {
  const auto second = [](const Tensors& x, double dropout) {
    manual_seed(1);
    const Tensor y = scaled_dot_product_attention(
        x[0], x[1], x[2], {.dropout_p = dropout, .enable_gqa = true});
    const Tensors first =
        grad({(y * result_gradient(y)).sum()}, x, {.create_graph = true});
    return grad({(first[1] * result_gradient(first[1])).sum()}, {x[0]})[0];
  };
  const Tensors operands = dropout_operands();
  const Tensors wide = leaves(operands, Device::cpu(), DType::kFloat64);
  EXPECT_TRUE(is_near(second(operands, 0), second(wide, 0)));
  if (has_fused_kernels()) {
    EXPECT_THAT([&] { second(operands, kAttentionDropout); },
                throws_with("create_graph", "fused_attention"));
  }
  cuda::set_settings({.fused_attention = false});
  EXPECT_TRUE(is_near(second(operands, kAttentionDropout),
                      second(wide, kAttentionDropout)));
}

TEST_F(Attention, CreateGraphDifferentiatesWhatTheForwardPassComputed) {
  const Tensors x =
      leaves(AttentionCall::random({1, 2, 5, 8}, {1, 2, 6, 8}).operands, kGpu,
             kBFloat16);
  const Tensor mask = randn({5, 6}, {.device = kGpu}) * 2;
  mask[3].fill_(-1e9);
  mask[1].narrow(0, 0, 2).fill_(-1e9);  // All that it sees, if it is causal.
  for (const bool causal : {false, true}) {
    const AttentionOptions options{.attn_mask = mask, .is_causal = causal};
    const Tensor y = scaled_dot_product_attention(x[0], x[1], x[2], options);
    Tensors all =
        grad({(y * result_gradient(y)).sum()}, x, {.create_graph = true});
    all.insert(all.begin(), y);
    expect_all_near(all, attend_and_differentiate(x, options));
  }
}

TEST_F(Attention, NeitherTheMaskNorTheSettingsNeedLastUntilTheBackwardPass) {
  const Tensors x =
      leaves(AttentionCall::random({1, 2, 5, 8}, {1, 2, 6, 8}).operands, kGpu,
             kBFloat16);
  const Tensor mask = arange(6, {.device = kGpu}) != 2;
  const Tensors expected = composite_of(x, {mask.to(Device::cpu())});
  const Tensor own = mask.clone();
  const Tensors ys{
      scaled_dot_product_attention(x[0], x[1], x[2], {own}), recompute([&] {
        return scaled_dot_product_attention(x[0], x[1], x[2], {mask});
      })};
  own.fill_(false);
  cuda::set_settings({.fused_attention = false});
  for (const Tensor& y : ys) {
    Tensors all = grad({(y * result_gradient(y)).sum()}, x);
    all.insert(all.begin(), y);
    expect_all_near(all, expected);
  }
}

// The hidden key's score leads by more than the largest float16.
TEST_F(Attention, ABfloat16MaskHidesAKeyWithAHugeScore) {
  const Tensor keys = where(arange(4).unsqueeze(1) == 1, 200, zeros({4, 8}));
  const Tensors x =
      leaves({full({2, 8}, 200.0), keys, keys + 1}, kGpu, kBFloat16);
  const Tensor y = scaled_dot_product_attention(
      x[0], x[1], x[2], {arange(4, {.device = kGpu}) != 1});
  EXPECT_TRUE(is_near(y, ones({2, 8})));
}

TEST_F(Attention, AMaskThatLearnsGetsItsGradient) {
  Tensors given = AttentionCall::random({2, 2, 5, 8}, {2, 1, 6, 8}).operands;
  given.push_back(randn({5, 6}));
  const Tensors operands = leaves(given, kGpu, kBFloat16);
  const Tensors wide = leaves(operands, Device::cpu(), DType::kFloat64);
  EXPECT_TRUE(is_near(attend_and_differentiate(operands, {operands[3]})[4],
                      attend_and_differentiate(wide, {wide[3]})[4]));
}

Tensors split_heads(const Tensor& qkv) {
  Tensors parts = qkv.chunk(3, 2);
  for (Tensor& part : parts) {
    part = part.unflatten(2, {2, -1}).transpose(1, 2);
  }
  return parts;
}

TEST_F(Attention, ReadsAPackedProjectionInPlace) {
  if (!has_fused_kernels()) {
    GTEST_SKIP() << "it needs cuDNN's fused kernels";
  }
  const Tensors heads = split_heads(randn({2, 16, 3 * 128}, {kBFloat16, kGpu}));
  const int64_t before = memory_stats(kGpu).live_bytes;
  reset_peak_memory(kGpu);
  const Tensor y = scaled_dot_product_attention(heads[0], heads[1], heads[2],
                                                {.is_causal = true});
  // The result, and less than as much again for the statistics and workspace.
  EXPECT_LT(memory_stats(kGpu).peak_bytes - before, 2 * 2 * y.numel());
  EXPECT_EQ(y.strides()[1], y.size(3));  // So joining the heads is a view.
}

// cuDNN needs addresses and strides that are multiples of 16 bytes.
TEST_F(Attention, TakesViewsOfAnyLayout) {
  for (const DType dtype : {kBFloat16, DType::kFloat32}) {
    const TensorOptions options{dtype, kGpu, /*requires_grad=*/true};
    const Tensor wide = randn({2, 6, 56}, options);
    const Tensor columns = randn({2, 2, 8, 6}, options).transpose(2, 3);
    const Tensor uneven = randn({2, 2, 6, 9}, options).narrow(3, 0, 8);
    const Tensor repeated = randn({1, 2, 6, 8}, options).expand({2, 2, 6, 8});
    const Tensor cached = randn({2, 2, 10, 8}, options).narrow(2, 0, 6);
    for (const Tensors& operands : {split_heads(wide.narrow(2, 0, 48)),
                                    split_heads(wide.narrow(2, 3, 48)),
                                    Tensors{columns, uneven, repeated},
                                    Tensors{uneven, cached, columns}}) {
      expect_all_near(attend_and_differentiate(operands, {}),
                      composite_of(operands, {}));
    }
  }
}

// Every call has new values, at new addresses since the old ones are kept.
TEST_F(Attention, FollowsItsOperandsInAGraph) {
  gpu().memory.set_poisoning(false);  // Its fills would be nodes of the graph.
  for (const DType dtype : {kBFloat16, DType::kFloat32}) {
    auto compiled = compile([](const Tensors& operands, const Tensor& mask) {
      return attend_and_differentiate(operands, {mask, 0, /*is_causal=*/true});
    });
    std::vector<Tensors> kept;
    int64_t graphs = 0;
    for (int call = 0; call < 5; ++call) {
      const Tensors operands =
          leaves(AttentionCall::random({2, 2, 9, 8}, {2, 2, 9, 8}).operands,
                 kGpu, dtype);
      const Tensor mask = rand({2, 1, 1, 9}) < 0.7;
      graphs = gpu().stream.graph_counts().launches;
      const Tensors replayed = compiled(operands, mask.to(kGpu));
      expect_all_near(replayed, composite_of(operands, {mask, 0, true}));
      kept.insert(kept.end(), {operands, replayed});
    }
    EXPECT_EQ(gpu().stream.graph_counts().launches - graphs,
              cuda::settings().graphs ? 1 : 0);
  }
}

TEST_F(Attention, MemoryGrowsLinearlyWithTheLength) {
  gpu().memory.set_poisoning(false);
  for (const auto& [dtype, compiled] :
       {std::pair(kBFloat16, false), {DType::kFloat32, true}}) {
    EXPECT_LE(attention_peak_bytes(512, dtype, compiled),
              2.2 * attention_peak_bytes(256, dtype, compiled))
        << dtype;
  }
}

TEST_F(Attention, TransformerLayersAreFusedUnderAutocast) {
  nn::TransformerDecoderLayer layer(16, 2, {.dim_feedforward = 8});
  layer.to(kGpu);
  const Tensor x = randn({5, 2, 16}, {.device = kGpu});
  const Tensor causal =
      nn::generate_square_subsequent_mask(5, {.device = kGpu});
  const Tensor padding = (arange(5) > tensor({4, 2}).unsqueeze(1)).to(kGpu);
  auto step = compile([&] {
    const AutocastGuard autocast(kBFloat16);
    return layer(x, x,
                 {.tgt_mask = causal, .memory_key_padding_mask = padding});
  });
  step().square().sum().backward();
  EXPECT_EQ(runs_fused(step.explain()), has_fused_kernels());
  if (has_fused_kernels()) {  // So neither of its two attentions is in blocks.
    EXPECT_THAT(step.explain(),
                testing::Not(testing::HasSubstr("[2, 2, 2, 5]")));
  }
}

}  // namespace
}  // namespace tandem::test
