// The spreads and shapes that the initialisers give.
#include <cmath>

#include "tests/ops/expect.h"

namespace tandem::nn {
namespace {

using test::holds;

TEST(Init, GivesPyTorchsSpreads) {
  manual_seed(0);
  const Tensor w = Conv2d(50, 200, 2).weight;  // Fans of 200 in and 800 out.
  const auto expect = [](const Tensor& drawn, double deviation, bool uniform) {
    EXPECT_NEAR(drawn.std().item<double>() / deviation, 1, 0.02);
    EXPECT_EQ(drawn.abs().amax().item<double>() < 1.733 * deviation, uniform);
  };
  EXPECT_TRUE(holds(init::zeros_(ones({2})), {0, 0}));
  EXPECT_TRUE(holds(init::eye_(ones({1, 2})), {1, 0}));
  expect(init::default_uniform_(w, 3), 1.0 / 3, true);
  expect(init::normal_(w, 5, 0.02) - 5, 0.02, false);
  expect(init::uniform_(w, 1, 3) - 2, 1 / std::sqrt(3), true);
  expect(init::xavier_uniform_(w, 2), 2 / std::sqrt(500), true);
  expect(init::xavier_normal_(w), 1 / std::sqrt(500), false);
  expect(init::kaiming_uniform_(w, {.a = std::sqrt(5)}), 1 / std::sqrt(600),
         true);
  expect(init::kaiming_normal_(w, {.mode = init::FanMode::kFanOut,
                                   .nonlinearity = init::Nonlinearity::kReLU}),
         0.05, false);
  EXPECT_TRUE(w.is_leaf());
}

// The deviation of a standard normal within [-1, 1] is 0.53956.
TEST(Init, TruncatesANormal) {
  const Tensor w = init::trunc_normal_(zeros({100'000}), {3, 2, 1, 5});
  EXPECT_NEAR(w.mean().item<double>(), 3, 0.02);
  EXPECT_NEAR(w.std().item<double>(), 2 * 0.53956, 0.01);
  EXPECT_TRUE(holds(stack({w.amin(), w.amax()}), {1, 5}, 1e-3));
}

TEST(Init, OrthogonalizesTheShorterSide) {
  const Tensor wide = init::orthogonal_(zeros({2, 3, 2}), 3).flatten(1);
  EXPECT_TRUE(holds(matmul(wide, wide.transpose(0, 1)), {9, 0, 0, 9}, 1e-6));
  const Tensor tall = init::orthogonal_(zeros({7, 2}));
  EXPECT_TRUE(holds(matmul(tall.transpose(0, 1), tall), {1, 0, 0, 1}, 1e-6));
}

}  // namespace
}  // namespace tandem::nn
