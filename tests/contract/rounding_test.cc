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

TEST_P(Rounding, ConvolutionsHaveExactZeros) {
  auto count = wrap([](T x, T weight) {
    return Tensors{
        (nn::conv2d(x, weight, {}, {.padding = 1}) == 0).sum(),
        (nn::conv_transpose2d(x, weight, {}, {.padding = 1}) == 0).sum()};
  });
  const Tensor mask = mask_with_hole();
  for (const Tensor& weight : {ones({64, 64, 3, 3}), rand({64, 64, 3, 3})}) {
    for (const Tensor& zeros : count(mask * rand_like(mask), weight)) {
      EXPECT_EQ(zeros.item<int64_t>(), kWindowsInHole);
    }
  }
}

// A direct sum reads nothing outside its window, so even its rounding is the
// same whatever lies there.
TEST_P(Rounding, WinogradCanBeTurnedOffForOneCall) {
  auto changes = wrap([](T x, T other, T weight) {
    const auto count = [&] {
      return (nn::conv2d(x, weight) != nn::conv2d(other, weight)).sum();
    };
    const Tensor rounded = count();
    cpu::set_settings({.conv_allow_winograd = false});
    const Tensor direct = count();
    cpu::set_settings({});
    return Tensors{rounded, direct};
  });
  const Tensor x = randn({2, 64, 32, 32});
  const Tensors counts =
      changes(x, x * mask_with_hole(), randn({64, 64, 3, 3}));
  constexpr int64_t kWindowsOnHole = 2 * 64 * 17 * 17;
  EXPECT_GT(counts[0].item<int64_t>(), kWindowsOnHole);
  EXPECT_EQ(counts[1].item<int64_t>(), kWindowsOnHole);
}

TEST(AFloat64Sum, AddsInOneOrderWhateverMakesItsTerms) {
  const auto f = [](T x) {
    return nn::BatchNorm2d(2)(x.expand({2, 2, 3, 3})).sum();
  };
  auto compiled = compile(f);
  for (int i = 0; i < 20; ++i) {
    const Tensor x = randn({3, 3}, {DType::kFloat64});
    EXPECT_EQ(compiled(x).item<double>(), f(x).item<double>());
  }
}

}  // namespace
}  // namespace tandem::test
