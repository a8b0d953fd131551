// Where PyTorch's second derivative is zeros, and where it is undefined.
#include "tests/contract/both_modes.h"

namespace tandem::test {
namespace {

TANDEM_IN_BOTH_MODES(SecondDerivative);

Tensor wave(const Shape& shape, double step) {
  return (arange(zeros(shape).numel()).to(DType::kFloat64) * step)
      .sin()
      .to(DType::kFloat32)
      .view(shape)
      .detach();
}

Tensor penalty(T scores, T x) {
  return grad({scores.sum()}, {x}, {.create_graph = true})[0].square().sum();
}

TEST_P(SecondDerivative, ALazyR1PenaltyCountsAsAStepOfAdam) {
  nn::Sequential critic(nn::Linear(3, 8), nn::LeakyReLU(0.2), nn::Linear(8, 1));
  for (double step = 1; T parameter : critic.parameters()) {
    parameter.detach().copy_(wave(parameter.shape(), step += 0.37) * 0.5);
  }
  optim::Adam optimizer(critic.parameters(),
                        {.lr = 1e-2, .betas = {0.5, 0.999}});
  const auto train = wrap([&](T x, bool penalizes) {
    optimizer.zero_grad();
    (penalizes ? penalty(critic(x), x) / 16 : nn::softplus(-critic(x)).mean())
        .backward();
    optimizer.step();
  });
  for (int step = 0; step < 100; ++step) {
    const Tensor x = wave({16, 3}, 0.9 + step);
    train(x, false);
    if (step % 4 == 0) {
      train(x.requires_grad_(), true);
    }
  }
  EXPECT_NEAR(critic(wave({16, 3}, 0.3)).mean().item<double>(), 3.502198, 5e-3);
}

TEST_P(SecondDerivative, OfAPiecewiseLinearOpIsZeros) {
  struct Case {
    const char* name;
    bool is_zeros;
    Tensor (*op)(T);
  };
  for (const auto& [name, is_zeros, op] : std::vector<Case>{
           {"relu", true, [](T h) { return h.relu(); }},
           {"leaky_relu", true, [](T h) { return nn::leaky_relu(h, 0.1); }},
           {"abs", true, [](T h) { return h.abs(); }},
           {"max_pool2d", true, [](T h) { return nn::max_pool2d(h, 2); }},
           {"relu6", true, nn::relu6},
           {"prelu", true, [](T h) { return nn::prelu(h, constant({0.2})); }},
           {"avg_pool2d", true, [](T h) { return nn::avg_pool2d(h, 2); }},
           {"adaptive_avg", true,
            [](T h) { return nn::adaptive_avg_pool2d(h, 3); }},
           {"adaptive_max", true,
            [](T h) { return nn::adaptive_max_pool2d(h, 1); }},
           {"reflect", true,
            [](T h) { return nn::pad(h, {1, 1}, {nn::PadMode::kReflect}); }},
           {"nll_loss", true,
            [](T h) {
              return nn::nll_loss(h, zeros({1, 4, 4}, {DType::kInt64}));
            }},
           {"l1_loss", true, [](T h) { return nn::l1_loss(h, ones_like(h)); }},
           {"global_avg", false,
            [](T h) { return nn::adaptive_avg_pool2d(h, 1); }},
           {"zero_pad", false, [](T h) { return nn::pad(h, {1, 1}); }},
           {"clamp", false, [](T h) { return h.clamp(0, 1); }},
           {"where", false, [](T h) { return where(h > 0, h, 0); }},
           {"mul", false, [](T h) { return h * 2; }}}) {
    const Tensor x = wave({1, 1, 4, 4}, 1).requires_grad_();
    const Tensor w = leaf({2}), inner = leaf({0.5}), outer = leaf({1});
    const auto loss = [&] { return penalty(op(x * w + inner) + outer, x); };
    const auto step = wrap([&] { loss().backward(); });
    for (int call = 0; call < 2; ++call) {
      inner.set_grad({});
      step();
      ASSERT_EQ(inner.grad().defined(), is_zeros) << name;
      EXPECT_TRUE(!is_zeros || holds(inner.grad(), {0})) << name;
      EXPECT_FALSE(outer.grad().defined()) << name;
    }
    const Tensor asked = wrap([&] { return grad({loss()}, {inner})[0]; })();
    EXPECT_EQ(asked.defined(), is_zeros) << name;
  }
}

TEST_P(SecondDerivative, ReachesATensorThatIsNoLeaf) {
  const Tensor h = leaf({1, -2}) * 2;
  EXPECT_TRUE(
      holds(wrap([](T h) { return grad({penalty(h.relu(), h)}, {h})[0]; })(h),
            {0, 0}));
}

}  // namespace
}  // namespace tandem::test
