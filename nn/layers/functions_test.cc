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
