// AutocastGuard and GradScaler. The types and the scales are PyTorch's.
#include <cmath>

#include "nn/optim/grad_scaler.h"
#include "tests/ops/expect.h"

namespace tandem::test {
namespace {

using enum DType;

TEST(Autocast, LowersProductsAndRaisesWhatNeedsPrecision) {
  const Tensor x = randn({2, 3, 4, 4}), w = randn({3, 3, 1, 1});
  for (const DType half : {kBFloat16, kFloat16}) {
    const AutocastGuard autocast(half);
    const Tensor y = nn::conv2d(x, w, zeros({3}));
    for (const Tensor& low :
         {y, matmul(x, x), nn::Linear(4, 2)(x),
          nn::scaled_dot_product_attention(x, y, x), nn::BatchNorm2d(3)(y),
          nn::gelu(y), y.mean(), y * 2}) {
      EXPECT_EQ(low.dtype(), half);
    }
    for (const Tensor& high : {y.softmax(1), y.sum(), y.exp(), y.pow(2), y + x,
                               nn::LayerNorm({4})(y), nn::mse_loss(y, y)}) {
      EXPECT_EQ(high.dtype(), kFloat32);
    }
    EXPECT_EQ(matmul(x.to(kFloat64), x.to(kFloat64)).dtype(), kFloat64);
    EXPECT_EQ(x.scatter_add(0, zeros_like(x, {kInt64}), y).dtype(), kFloat32);
    EXPECT_EQ(matmul(arange(2), arange(2)).dtype(), kInt64);
  }
}

TEST(Autocast, NestsAndRefusesOtherTypes) {
  const Tensor x = ones({2, 2});
  {
    const AutocastGuard outer(kBFloat16);
    {
      const AutocastGuard inner(kBFloat16, /*enabled=*/false);
      EXPECT_EQ(matmul(x, x).dtype(), kFloat32);
    }
    EXPECT_EQ(get_autocast_dtype(), kBFloat16);
  }
  EXPECT_FALSE(is_autocast_enabled());
  EXPECT_TRUE(
      fails_with("not float64", [] { const AutocastGuard guard(kFloat64); }));
}

TEST(Autocast, ABackwardPassFollowsItsForwardPass) {
  const Tensor x = full({1, 1}, 1.001, {.requires_grad = true});
  const Tensor y = matmul(x, x);
  const AutocastGuard autocast(kBFloat16);
  EXPECT_EQ(grad({y}, {x})[0].item<float>(), 2 * 1.001F);
}

TEST(Autocast, ARecurrentLayerTakesItsOwnState) {
  const nn::RNN rnn(3, 4);
  const Tensor x = randn({5, 2, 3});
  const Tensor exact = rnn(x, rnn(x).h).output;
  const AutocastGuard autocast(kBFloat16);
  EXPECT_LT((rnn(x, rnn(x).h).output - exact).abs().amax().item<double>(),
            0.02);
}

// The losses of some steps, and then a weight.
Tensors train(DType precision, bool compiled) {
  manual_seed(0);
  nn::Sequential net(nn::Conv2d(1, 8, 3), nn::BatchNorm2d(8), nn::ReLU(),
                     nn::MaxPool2d(2), nn::Flatten(), nn::LayerNorm({32}),
                     nn::Dropout(0.1), nn::Linear(32, 4));
  optim::Adam optimizer(net.parameters(), {.lr = 0.01});
  GradScaler scaler({.init_scale = 1024, .enabled = precision == kFloat16});
  const Tensor x = randn({16, 1, 6, 6}), labels = randint(4, {16});
  auto step = compile(
      [&] {
        const AutocastGuard autocast(precision);
        optimizer.zero_grad();
        const Tensor loss = nn::cross_entropy(net(x), labels);
        scaler.scale(loss).backward();
        scaler.step(optimizer);
        scaler.update();
        return loss.detach();
      },
      {.enabled = compiled});
  Tensors losses(12);
  for (Tensor& loss : losses) {
    loss = step();
  }
  EXPECT_EQ(step.stats().graph_breaks,
            compiled && precision == kFloat16 ? 12 : 0);
  const Tensor weight = net.parameters()[0];
  EXPECT_EQ(weight.grad().dtype(), kFloat32);
  EXPECT_EQ(optimizer.state_dict().at("state.0.exp_avg").dtype(), kFloat32);
  return {stack(losses), weight};
}

TEST(Autocast, TrainsNearlyAsFloat32DoesAndCompilesToTheSameBits) {
  const Tensor exact = train(kFloat32, false)[0];
  ASSERT_LT(exact[11].item<double>(), exact[0].item<double>() / 2);
  for (const DType half : {kBFloat16, kFloat16}) {
    const Tensors eager = train(half, false), compiled = train(half, true);
    const auto gap = (eager[0] - exact).abs().amax().item<double>();
    EXPECT_GT(gap, 0);
    EXPECT_LT(gap, 0.03);
    EXPECT_EQ(eager[1].to_vector<float>(), compiled[1].to_vector<float>());
  }
}

struct Scaler : testing::Test {
  // The gradient is `slope`, by way of float16.
  bool step(double slope) {
    optimizer.zero_grad();
    scaler.scale((weight.to(kFloat16).to(kFloat32) * slope).sum()).backward();
    const bool stepped = scaler.step(optimizer);
    scaler.update();
    return stepped;
  }

  Tensor weight = zeros({1}, {.requires_grad = true});
  optim::SGD optimizer{{weight}, {.lr = 1}};
  GradScaler scaler{{.growth_interval = 2}};
};

TEST_F(Scaler, SavesAGradientThatWouldUnderflow) {
  EXPECT_TRUE(step(0x1p-30));
  EXPECT_EQ(weight.item<double>(), -0x1p-30);
}

TEST_F(Scaler, SkipsAndBacksOffAfterAnOverflowAndGrowsAgain) {
  EXPECT_FALSE(step(1));
  EXPECT_EQ(weight.item<double>(), 0);
  EXPECT_EQ(scaler.get_scale(), 32768);
  EXPECT_TRUE(step(1));
  EXPECT_EQ(scaler.get_scale(), 32768);

  const StateDict saved = scaler.state_dict();
  scaler = GradScaler({.growth_interval = 2});
  scaler.load_state_dict(saved);
  EXPECT_TRUE(step(1));
  EXPECT_EQ(scaler.get_scale(), 65536);
  EXPECT_EQ(weight.item<double>(), -2);
}

TEST_F(Scaler, UnscalesOnceForClipping) {
  scaler.scale(weight.sum() * 3).backward();
  scaler.unscale_(optimizer);
  EXPECT_TRUE(
      fails_with("unscaled already", [&] { scaler.unscale_(optimizer); }));
  EXPECT_EQ(nn::utils::clip_grad_norm_({weight}, 10).item<double>(), 3);
  scaler.step(optimizer);
  EXPECT_EQ(weight.item<double>(), -3);
  EXPECT_TRUE(fails_with("call update()", [&] { scaler.step(optimizer); }));
  scaler.update();
  scaler.update();  // As after an error. It is no second good step.
  EXPECT_EQ(scaler.get_scale(), 65536);
  EXPECT_TRUE(step(0.25));
}

TEST_F(Scaler, GoesOnAfterACompiledStepHasFailed) {
  auto f = compile([&](int64_t label) {
    nn::one_hot(zeros({1}, {kInt64}) + label, 2);
    return step(0.25);
  });
  EXPECT_THROW(f(2), DataError);
  EXPECT_TRUE(f(1));
  EXPECT_EQ(weight.item<double>(), -0.25);
}

TEST_F(Scaler, RefusesBadOptionsStatesAndParameters) {
  EXPECT_TRUE(fails_with("init_scale", [] { GradScaler({.init_scale = 0}); }));
  StateDict state = scaler.state_dict();
  state["scale"] = full({}, NAN);
  EXPECT_TRUE(
      fails_with("out of range", [&] { scaler.load_state_dict(state); }));
  const Tensor half = zeros({1}, {.dtype = kFloat16, .requires_grad = true});
  optim::SGD other({half});
  half.sum().backward();
  EXPECT_TRUE(fails_with("float16 parameter", [&] { scaler.step(other); }));
}

}  // namespace
}  // namespace tandem::test
