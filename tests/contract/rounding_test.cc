// Results that rounding must not disturb.
#include "tests/contract/both_modes.h"

namespace tandem::test {
namespace {

TANDEM_IN_BOTH_MODES(Rounding);

TEST_P(Rounding, LerpIsExactAtItsEndsAndBetweenEqualOnes) {
  auto lerp = wrap([](T a, T b, double weight) { return a.lerp(b, weight); });
  const auto differences = [](T a, T b) {
    return (a != b).sum().item<int64_t>();
  };
  manual_seed(0);
  for (DType dtype : {DType::kFloat32, DType::kFloat64}) {
    const Tensor a = randn({1001}).to(dtype) / 3;
    const Tensor b = randn({1001}).to(dtype) * 1e4 / 7;
    EXPECT_EQ(differences(lerp(a, b, 0), a), 0);
    EXPECT_EQ(differences(lerp(a, b, 1), b), 0);
    for (double weight : {1e-4, 0.3, 0.5, 0.9, -2.0}) {
      EXPECT_EQ(differences(lerp(a, a.clone(), weight), a), 0) << weight;
    }
  }
}

TEST_P(Rounding, AMovingAverageOfFrozenWeightsStays) {
  manual_seed(0);
  nn::Linear average(16, 16), model(16, 16);
  average.load_state_dict(model.state_dict());
  auto update =
      wrap([&] { optim::update_moving_average(average, model, 0.9999); });
  for (int step = 0; step < 20'000; ++step) {
    update();
  }
  EXPECT_EQ(average.weight.to_vector<float>(), model.weight.to_vector<float>());
}

// Ones, with a hole of 15 by 15 pixels. 13 by 13 windows of 3 by 3 lie in it.
Tensor mask_with_hole() {
  const Tensor mask = ones({2, 64, 32, 32});
  mask.narrow(2, 7, 15).narrow(3, 9, 15).fill_(0);
  return mask;
}
constexpr int64_t kWindowsInHole = 2 * 64 * 13 * 13;

Tensor count_empty_windows(T mask) {
  const Tensor sums =
      nn::conv2d(mask, ones({64, 64, 3, 3}), {}, {.padding = 1});
  return (sums == 0).sum();
}

TEST_P(Rounding, ConvolutionsWithoutWinogradHaveExactZeros) {
  const Tensor mask = mask_with_hole();
  auto count = wrap(count_empty_windows);
  auto count_transposed = wrap([](T x) {
    return (nn::conv_transpose2d(x, ones({64, 64, 3, 3}), {}, {.padding = 1}) ==
            0)
        .sum();
  });
  // These also fill the caches, which must not outlast the setting.
  const auto rounded = count(mask).item<int64_t>();
  EXPECT_LT(rounded, kWindowsInHole);
  EXPECT_LT(count_transposed(mask).item<int64_t>(), kWindowsInHole);

  cpu::set_settings({.conv_allow_winograd = false});
  EXPECT_EQ(count(mask).item<int64_t>(), kWindowsInHole);
  EXPECT_EQ(count_transposed(mask).item<int64_t>(), kWindowsInHole);

  cpu::set_settings({});
  EXPECT_EQ(count(mask).item<int64_t>(), rounded);
}

TEST_P(Rounding, WinogradCanBeTurnedOffForOneCall) {
  auto counts = wrap([](T mask) {
    const Tensor rounded = count_empty_windows(mask);
    cpu::set_settings({.conv_allow_winograd = false});
    const Tensor exact = count_empty_windows(mask);
    cpu::set_settings({});
    return Tensors{rounded, exact};
  });
  const Tensors zeros = counts(mask_with_hole());
  EXPECT_LT(zeros[0].item<int64_t>(), kWindowsInHole);
  EXPECT_EQ(zeros[1].item<int64_t>(), kWindowsInHole);
}

}  // namespace
}  // namespace tandem::test
