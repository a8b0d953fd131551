// The functions behind the layers, called as a layer of one's own would call
// them.
#include <cmath>
#include <sstream>

#include "tests/ops/expect.h"

namespace tandem::nn {
namespace {

using test::fails_with;
using test::holds;

// sin(0), sin(1) and so on.
Tensor sines(const Shape& shape) {
  return arange(numel(shape), {DType::kFloat64}).sin().reshape(shape);
}

// The numbers are PyTorch's, and so are those of the next test.
TEST(MultiHeadAttentionForward, TakesEveryWeightAsAnArgument) {
  const auto attend = [](const Tensor& bias_v) {
    return multi_head_attention_forward(
        sines({2, 1, 4}), sines({3, 1, 4}).cos(), sines({3, 1, 4}), 4, 2,
        sines({12, 4}), sines({12}), sines({1, 1, 4}), bias_v, true, 0.5,
        sines({4, 4}), sines({4}),
        {.training = false, .key_padding_mask = arange(3) == 1});
  };
  const auto [output, weights] = attend(-sines({1, 1, 4}));
  EXPECT_TRUE(holds(output[1],
                    {-1.0524887762, 0.9338450032, 1.8410268273, -1.1692919683},
                    1e-9));
  EXPECT_TRUE(holds(weights[0][0],
                    {0.1080455299, 0, 0.0775928068, 0.4465694321, 0.3677922311},
                    1e-9));
  EXPECT_TRUE(fails_with("both bias_k and bias_v", [&] { attend({}); }));
}

TEST(InstanceNorm, TakesSequencesAndMovesTheRunningStatistics) {
  const Tensor mean = zeros({2}, {DType::kFloat64}), variance = mean + 1,
               x = sines({2, 2, 3});
  EXPECT_TRUE(holds(instance_norm(x, {mean, variance, sines({2}) + 2,
                                      sines({2}), true, 0.5, 0.1})[1],
                    {-2.3584071636, 0.6460027863, 1.7124043774, 4.199348594,
                     0.1322922501, -1.8072278896},
                    1e-9));
  EXPECT_TRUE(holds(cat({mean, variance}),
                    {0.259808147, -0.225541633, 0.672358428, 0.715557382},
                    1e-8));
  EXPECT_TRUE(fails_with("must both be [2]", [&] {
    instance_norm(x, {.use_input_stats = false});
  }));
  EXPECT_TRUE(
      fails_with("must both be [2]", [&] { instance_norm(x, {mean}); }));
  EXPECT_TRUE(
      fails_with("but is float64 [2, 3]", [&] { instance_norm(x[0]); }));
}

TEST(WeightNormFunction, GivesEachSliceItsLength) {
  const Tensor v = tensor({3, 0, 4, 2}, {2, 2});
  EXPECT_TRUE(holds(norm_except_dim(v, {1}), {5, 2}));
  EXPECT_TRUE(
      holds(weight_norm(v, tensor({10, 1}, {1, 2}), {1}), {6, 0, 8, 1}));
  EXPECT_TRUE(
      fails_with("dim 2 is out of range", [&] { weight_norm(v, v, {2}); }));
}

TEST(SpectralNormFunction, ImprovesItsVectorsInPlace) {
  const Tensor weight = tensor({4, 0, 0, 0, 1, 0}, {2, 3}), u = ones({2}),
               v = ones({3});
  EXPECT_TRUE(
      holds(spectral_norm(weight, u, v, {20}), {1, 0, 0, 0, 0.25, 0}, 1e-6));
  EXPECT_TRUE(holds(cat({u, v}), {1, 0, 1, 0, 0}, 1e-6));
  EXPECT_TRUE(
      fails_with("u [3] and v [2] must be vectors that fit the matrix [2, 3]",
                 [&] { spectral_norm(weight, v, u); }));
}

TEST(Conv2dFunction, TakesAPaddingMode) {
  const Tensor x = tensor({1, 2, 4}, {1, 1, 3}), filter = ones({1, 1, 1, 3});
  const ConvOptions circular{.padding = {0, 1},
                             .padding_mode = PadMode::kCircular};
  EXPECT_TRUE(holds(conv2d(x, filter, {}, circular), {7, 7, 7}));
  EXPECT_TRUE(fails_with("has no padding_mode",
                         [&] { conv_transpose2d(x, filter, {}, circular); }));
}

TEST(Softmax, ConvertsToTheTypeFirst) {
  const Tensor x = tensor({0.0, 1.0}).to(DType::kBFloat16);
  EXPECT_TRUE(holds(x.softmax(0, {DType::kFloat64}),
                    {0.26894142137, 0.73105857863}, 1e-10));
  EXPECT_TRUE(holds(log_softmax(x, 0, {DType::kFloat32}),
                    {-1.3132617, -0.3132617}, 1e-6));
}

// The numbers in the next three tests follow from the definitions.
TEST(Activations, TakeTheirOptions) {
  const Tensor x = tensor({-2.0, 0.0, 2.0});
  EXPECT_TRUE(holds(softplus(x, {2, 3}), {0.00907496, 0.34657359, 2}, 1e-6));
  EXPECT_TRUE(holds(celu(x, {2}), {-1.26424112, 0, 2}, 1e-6));
  EXPECT_TRUE(holds(selu(x), {-1.52016647, 0, 2.10140197}, 1e-6));
  EXPECT_TRUE(holds(softsign(x) * 3, {-2, 0, 2}, 1e-6));
  EXPECT_TRUE(holds(hardtanh(x, -1, 0.5), {-1, 0, 0.5}));
  EXPECT_TRUE(holds(threshold(x, 0, 7), {7, 7, 2}));
  EXPECT_TRUE(holds(gumbel_softmax(x * 100, {.hard = true}), {0, 0, 1}));
  EXPECT_TRUE(holds(one_hot(arange(2)), {1, 0, 0, 1}));
  EXPECT_TRUE(holds(dropout1d(ones({9, 2}), 0.5).var(1).max(), {0}));
  EXPECT_TRUE(fails_with("4 or 5 dimensions", [&] { dropout3d(x); }));
}

TEST(Losses, WithMarginsAndVariances) {
  const Tensor a = tensor({3, 4, 0, 1}, {2, 2}),
               b = tensor({0, 4, 0, 3}, {2, 2});
  const Tensor target = tensor({1, -1});
  constexpr Reduction kEach = Reduction::kNone;
  EXPECT_TRUE(holds(pairwise_distance(a, b), {3, 2}, 1e-5));
  EXPECT_TRUE(
      holds(margin_ranking_loss(a[0], b[0], target, {1, kEach}), {0, 1}));
  EXPECT_TRUE(holds(hinge_embedding_loss(a[0], target, {6, kEach}), {3, 2}));
  EXPECT_TRUE(holds(cosine_embedding_loss(a, b, target, {0.5, kEach}),
                    {0.2, 0.5}, 1e-6));
  EXPECT_TRUE(holds(triplet_margin_loss(a, b, a * 0), {1}, 1e-5));
  EXPECT_TRUE(holds(soft_margin_loss(a[1], target), {1.00320443}, 1e-6));
  EXPECT_TRUE(holds(gaussian_nll_loss(a, b, ones({2})), {1.625}));
  EXPECT_TRUE(fails_with("variance is negative",
                         [&] { gaussian_nll_loss(a, b, target); }));
  EXPECT_TRUE(holds(bilinear(a, b, ones({1, 2, 2}), ones({1})), {29, 4}));
}

TEST(Resizing, TakesSequencesAndVolumes) {
  const Tensor line = tensor({0, 4, 2}, {1, 1, 3});
  const Tensor cube = arange(8.0).view({1, 2, 2, 2});
  EXPECT_TRUE(
      holds(interpolate_nd(line, {{5}, {}, InterpolateMode::kBilinear, true}),
            {0, 2, 4, 3, 2}));
  EXPECT_TRUE(
      holds(interpolate_nd(line, {{2}, {}, InterpolateMode::kArea}), {2, 3}));
  EXPECT_TRUE(holds(interpolate_nd(cube, {.scale_factor = {0.5, 1.5}}),
                    {0, 0, 1, 4, 4, 5}));
  EXPECT_TRUE(
      fails_with("1 or 2 numbers", [&] { interpolate_nd(cube, {{1, 2, 3}}); }));
  EXPECT_TRUE(holds(adaptive_avg_pool1d(line, 2), {2, 3}));
  EXPECT_TRUE(holds(adaptive_max_pool1d(line, 1), {4}));
  EXPECT_TRUE(holds(max_pool3d(cube, {2, 1, 2}), {5, 7}));
  EXPECT_TRUE(holds(avg_pool3d(cube, {2, 2, 1}), {3, 4}));
  EXPECT_TRUE(
      holds(adaptive_avg_pool3d(cube, {kSamePadding, 1, 1}), {1.5, 5.5}));
  EXPECT_TRUE(holds(adaptive_max_pool3d(cube, 1), {7}));
  EXPECT_TRUE(holds(fold(unfold(line, {1, 2}), {1, 3}, {1, 2}), {0, 8, 2}));
  EXPECT_TRUE(
      holds(local_response_norm(line, 1, {1, 1, 4}), {0, 0.2, 0.25}, 1e-6));
}

TEST(MaxPooling, SaysWhereEachMaximumWas) {
  const Tensor x = tensor({1, 5, 2, 4, 3}, {1, 5}, {.requires_grad = true});
  const auto [values, indices] =
      max_pool_with_indices(x, {2}, {.stride = {1}, .dilation = {2}});
  EXPECT_TRUE(holds(values, {2, 5, 3}));
  EXPECT_TRUE(holds(indices, {2, 1, 4}));
  values.sum().backward();
  EXPECT_TRUE(holds(x.grad(), {0, 1, 1, 0, 1}));
  EXPECT_TRUE(holds(adaptive_max_pool_with_indices(x, {2}).indices, {1, 3}));
  EXPECT_THROW(max_pool_with_indices(x, {6}), Error);
}

TEST(FunctionLayer, PassesPrintsAndClonesItsArguments) {
  struct Roll : FunctionLayer<&Tensor::roll, Dims, Dims> {
    Roll(const Dims& shifts, const Dims& dims)
        : FunctionLayer(this, repr("shifts=", shifts, ", on=", true), shifts,
                        dims) {}
  };
  const Roll copy = clone(Roll(1, 0));
  EXPECT_TRUE(holds(copy(arange(3)), {2, 0, 1}));
  std::ostringstream text;
  text << copy;
  EXPECT_EQ(text.str(), "Roll(shifts=(1,), on=True)");
}

}  // namespace
}  // namespace tandem::nn
