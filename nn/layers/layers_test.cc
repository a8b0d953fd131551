// What the layers add to the functions in tests/ops: initial values, options
// and statistics.
#include <cmath>
#include <string>

#include "tests/ops/expect.h"

namespace tandem::nn {
namespace {

using test::fails_with;
using test::holds;

// Hundreds of uniform values come close to both ends of their range.
template <class L>
void expect_default_init(const L& layer, const Shape& weight, double fan_in) {
  EXPECT_EQ(layer.weight.shape(), weight);
  for (const Tensor& x :
       {layer.weight, layer.bias, -layer.weight, -layer.bias}) {
    const double reach = x.amax().item<double>() * std::sqrt(fan_in);
    EXPECT_GT(reach, 0.95);
    EXPECT_LE(reach, 1 + 1e-6);
  }
}

TEST(Layers, StartUniformWithinTheFanInsBound) {
  manual_seed(0);
  expect_default_init(Linear(20, 400), {400, 20}, 20);
  expect_default_init(Conv2d(6, 400, {3, 2}, {.groups = 2}), {400, 3, 3, 2},
                      3 * 6);
  expect_default_init(ConvTranspose2d(6, 400, 2, {.groups = 2}), {6, 200, 2, 2},
                      200 * 4);
}

TEST(Layers, PassTheirOptionsOn) {
  const Tensor x = ones({2, 3, 8, 8});
  EXPECT_EQ(Conv2d(3, 5, 4, {.stride = 2, .padding = 1})(x).shape(),
            (Shape{2, 5, 4, 4}));
  EXPECT_EQ(
      ConvTranspose2d(3, 5, 3, {.stride = 2, .output_padding = 1})(x).shape(),
      (Shape{2, 5, 18, 18}));
  EXPECT_EQ(MaxPool2d(3, {.stride = 1})(x).shape(), (Shape{2, 3, 6, 6}));
  EXPECT_EQ(Flatten(0, 1)(x).shape(), (Shape{6, 8, 8}));
  EXPECT_TRUE(holds(LeakyReLU(0.25)(tensor({-4, 4}, {2})), {-1, 4}));
  EXPECT_FALSE(Conv2d(1, 1, 1, {.bias = false}).bias.defined());
  EXPECT_FALSE(ConvTranspose2d(1, 1, 1, {.bias = false}).bias.defined());
}

TEST(Layers, RefuseImpossibleSizes) {
  EXPECT_TRUE(fails_with("Linear: shape [2, -1] has a negative size",
                         [] { return Linear(-1, 2); }));
  EXPECT_TRUE(fails_with("Conv2d: groups is 2",
                         [] { return Conv2d(3, 4, 1, {.groups = 2}); }));
  EXPECT_TRUE(
      fails_with("must be positive", [] { return ConvTranspose2d(3, 4, 0); }));
  EXPECT_TRUE(fails_with("BatchNorm2d: channels must be positive",
                         [] { return BatchNorm2d(0); }));
}

std::string state_keys(const Module& module) {
  std::string keys;
  for (const auto& [name, tensor] : module.state_dict()) {
    keys += name + ' ';
  }
  return keys;
}

TEST(Embedding, ThePaddingRowStaysZero) {
  const Embedding table(3, 1, {.padding_idx = -1});
  table(tensor(std::vector{2, 0, 0}, {3})).sum().backward();
  EXPECT_TRUE(holds(table.weight[2], {0}));
  EXPECT_TRUE(holds(table.weight.grad(), {2, 0, 0}));
  EXPECT_TRUE(fails_with("embedding: index 3", [&] { table(full({}, 3)); }));
}

TEST(InstanceNorm2d, HasStateOnlyIfAsked) {
  EXPECT_EQ(state_keys(InstanceNorm2d(3)), "");
  InstanceNorm2d norm(1,
                      {.eps = 0, .momentum = 1, .track_running_stats = true});
  norm(tensor({0, 2, 1, 5}, {2, 1, 1, 2}));
  EXPECT_TRUE(holds(cat({norm.running_mean, norm.running_var}), {2, 5}));
  norm.eval();
  EXPECT_TRUE(holds(norm(full({1, 1, 1}, 7.0)), {std::sqrt(5)}, 1e-6));
  EXPECT_TRUE(fails_with("more than one pixel",
                         [] { InstanceNorm2d(1)(ones({2, 1, 1, 1})); }));
}

TEST(SpectralNorm, ConvergesOnTheLargestSingularValue) {
  SpectralNorm layer(Linear(tensor({3, 0, 0, 4, 5, 0}, {2, 3})),
                     {.n_power_iterations = 20});
  EXPECT_EQ(state_keys(layer), "weight_orig weight_u weight_v ");
  const Tensor first = layer(tensor({1, 0, 0}, {3}));
  EXPECT_TRUE(holds(first, {3 / std::sqrt(45), 4 / std::sqrt(45)}, 1e-6));
  (first + layer(ones({3}))).sum().backward();
  // Scaling the weight changes nothing, so the gradient is normal to it.
  EXPECT_TRUE(holds((layer.weight * layer.weight.grad()).sum(), {0}, 1e-5));

  layer.eval();
  const Tensor u = layer.state_dict().at("weight_u").fill_(1);
  layer(ones({3}));
  EXPECT_TRUE(holds(u, {1, 1}));
  EXPECT_EQ(SpectralNorm(ConvTranspose2d(2, 5, 3))
                .state_dict()
                .at("weight_u")
                .shape(),
            Shape{5});
}

TEST(SpectralNorm, HasPyTorchsOrderAndLoadsItsNewerKeys) {
  SpectralNorm layer(Linear(2, 2));
  EXPECT_EQ(layer.named_parameters()[0].first, "bias");
  layer.load_state_dict(
      {{"bias", ones({2})},
       {"parametrizations.weight.original", tensor({4, 0, 0, 2}, {2, 2})},
       {"parametrizations.weight.0._u", tensor({1, 0}, {2})},
       {"parametrizations.weight.0._v", tensor({1, 0}, {2})}});
  layer.eval();
  EXPECT_TRUE(holds(layer(ones({2})), {2, 1.5}));
}

TEST(Conv2d, PadsInItsMode) {
  const Conv2d conv(
      1, 1, {1, 3},
      {.padding = {0, 1}, .bias = false, .padding_mode = PadMode::kReflect});
  init::ones_(conv.weight);
  EXPECT_TRUE(holds(conv(tensor({1, 2, 4}, {1, 1, 3})), {5, 7, 8}));
}

TEST(Dropout2d, DropsWholeChannels) {
  manual_seed(0);
  const Tensor y = Dropout2d(0.75)(ones({40, 50, 2, 3}));
  EXPECT_TRUE(holds((y.amax({2, 3}) - y.amin({2, 3})).amax(), {0}));
  EXPECT_TRUE(holds(y.amax(), {4}));
  EXPECT_NEAR(y.mean().item<double>(), 1, 0.15);
}

// The channels have means 2 and 10, and biased variances 1 and 16.
Tensor batch() { return tensor({1, 6, 3, 14}, {2, 2}); }

TEST(BatchNorm, UsesTheBiasedVarianceAndStoresTheUnbiased) {
  const BatchNorm1d norm(2, {.eps = 0});
  EXPECT_TRUE(holds(norm(batch().requires_grad_()), {-1, -1, 1, 1}));
  EXPECT_TRUE(holds(norm.running_mean, {0.2, 1}, 1e-6));
  EXPECT_TRUE(holds(norm.running_var, {0.9 + 0.2, 0.9 + 3.2}, 1e-6));
  EXPECT_FALSE(norm.running_mean.requires_grad());
  EXPECT_EQ(norm.num_batches_tracked.shape(), Shape{});
  EXPECT_TRUE(holds(norm.num_batches_tracked, {1}));
}

TEST(BatchNorm, UpdatesWhenFrozenUnderNoGradAndCompiled) {
  BatchNorm1d norm(2, {.momentum = 0.5});
  compile(norm)(batch());
  norm.requires_grad_(false);
  norm(batch());
  const NoGradGuard no_grad;
  norm(batch());
  EXPECT_TRUE(holds(norm.running_mean, {2 * 0.875, 10 * 0.875}));
  EXPECT_TRUE(holds(norm.num_batches_tracked, {3}));
}

TEST(BatchNorm, EvalUsesTheStatisticsAndKeepsThem) {
  BatchNorm1d norm(2, {.eps = 0});
  norm.running_mean.fill_(2);
  norm.running_var.fill_(4);
  norm.eval();
  EXPECT_TRUE(holds(norm(batch()), {-0.5, 2, 0.5, 6}));
  EXPECT_TRUE(holds(norm.running_mean, {2, 2}));
  EXPECT_TRUE(holds(norm.num_batches_tracked, {0}));
}

TEST(BatchNorm, WithoutStatisticsEvalUsesTheBatch) {
  BatchNorm1d norm(2,
                   {.eps = 0, .affine = false, .track_running_stats = false});
  norm.eval();
  EXPECT_TRUE(holds(norm(batch()), {-1, -1, 1, 1}));
  EXPECT_TRUE(norm.state_dict().empty());
}

TEST(BatchNorm, ALargeMeanDoesNotSwampTheVariance) {
  EXPECT_TRUE(holds(BatchNorm1d(2, {.eps = 0})(batch() + 1e5), {-1, -1, 1, 1}));
}

// Such a batch has its moments taken example by example.
TEST(BatchNorm, ALargeBatchIsAccurateHoweverOddItsFirstExamples) {
  manual_seed(0);
  for (const double oddity : {0.0, 1e3}) {
    const Tensor x = randn({32, 4, 64, 64}) + 1e4;
    x.narrow(0, 0, 2).add_(oddity);
    const BatchNorm2d norm(4, {.momentum = 1});
    norm(x);
    const Tensor exact = x.to(DType::kFloat64);
    const auto error = [](const Tensor& found, const Tensor& expected) {
      return (found / expected - 1).abs().amax().item<double>();
    };
    EXPECT_LT(error(norm.running_mean, exact.mean({0, 2, 3})), 1e-6);
    EXPECT_LT(error(norm.running_var, exact.var({0, 2, 3})), 1e-5);
  }
}

TEST(BatchNorm, TwoForwardPassesShareOneBackward) {
  const BatchNorm1d norm(2);
  (norm(batch()) + norm(batch() * 2)).sum().backward();
  EXPECT_TRUE(holds(norm.bias.grad(), {4, 4}));
}

TEST(BatchNorm, EmptyAndBadBatchesLeaveTheStatistics) {
  const BatchNorm2d norm(2);
  norm(ones({0, 2, 3, 3}));
  EXPECT_TRUE(fails_with("more than one value for each channel",
                         [&] { norm(ones({1, 2, 1, 1})); }));
  EXPECT_TRUE(fails_with("[N, C, H, W] with C = 2, but is float32 [4, 3, 2, 2]",
                         [&] { norm(ones({4, 3, 2, 2})); }));
  EXPECT_TRUE(fails_with("but is float32 [2, 2]", [&] { norm(batch()); }));
  EXPECT_TRUE(holds(norm.running_mean, {0, 0}));
  EXPECT_TRUE(holds(norm.running_var, {1, 1}));
}

}  // namespace
}  // namespace tandem::nn
