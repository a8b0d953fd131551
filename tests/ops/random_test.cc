// The distributions of random tensors. Bounds are five standard errors wide.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/ops/expect.h"
#include "tests/ops/literals.h"

namespace tandem::test {
namespace {

constexpr int64_t kCount = 200'000;

class Random : public testing::Test {
 protected:
  Random() { manual_seed(1); }
};

void expect_mean(const Tensor& x, double mean, double variance) {
  EXPECT_NEAR(x.to(DType::kFloat64).mean().item<double>(), mean,
              5 * std::sqrt(variance / static_cast<double>(x.numel())));
}

Tensor neighbours_product(const Tensor& x) {
  return x.narrow(0, 0, x.numel() - 1) * x.narrow(0, 1, x.numel() - 1);
}

TEST_F(Random, Uniform) {
  for (DType dtype : {DType::kFloat32, DType::kFloat64}) {
    const Tensor x = rand({kCount}, {dtype});
    EXPECT_TRUE(holds(((x >= 0) * (x < 1)).sum(), {kCount}));
    expect_mean(x, 0.5, 1. / 12);
    expect_mean(x.square(), 1. / 3, 4. / 45);
    expect_mean(neighbours_product(x - 0.5), 0, 1. / 144);
  }
}

TEST_F(Random, Normal) {
  for (DType dtype : {DType::kFloat32, DType::kFloat64}) {
    const Tensor x = randn({kCount}, {dtype});
    expect_mean(x, 0, 1);
    expect_mean(x.pow(2), 1, 2);
    expect_mean(x.pow(3), 0, 15);
    expect_mean(x.pow(4), 3, 96);
    expect_mean(x.abs() > 3, 0.0027, 0.0027);
    expect_mean(neighbours_product(x), 0, 1);
  }
}

TEST_F(Random, IntegersCoverTheirRangeEvenly) {
  const Tensor x = randint(-2, 3, {kCount});
  EXPECT_TRUE(holds(((x >= -2) * (x < 3)).sum(), {kCount}));
  for (int value = -2; value < 3; ++value) {
    expect_mean(x == value, 0.2, 0.16);
  }
  expect_mean(randint(INT64_MIN, INT64_MAX, {kCount}) < 0, 0.5, 0.25);
  EXPECT_TRUE(holds(randint(0, 256, {kCount}, {DType::kUInt8}).amax(), {255}));
}

TEST_F(Random, PermutationsAreUniform) {
  std::vector<double> indices(100);
  std::iota(indices.begin(), indices.end(), 0);
  EXPECT_TRUE(
      std::ranges::is_permutation(randperm(100).to_vector<double>(), indices));
  Tensors firsts;
  for (int i = 0; i < 2000; ++i) {
    firsts.push_back(randperm(4).narrow(0, 0, 1));
  }
  for (int value = 0; value < 4; ++value) {
    expect_mean(cat(firsts) == value, 0.25, 3. / 16);
  }
}

TEST_F(Random, DropoutKeepsTheMeanAndMasksTheGradient) {
  const Tensor x = ones({kCount}, {.requires_grad = true});
  const Tensor y = nn::dropout(x, 0.75);
  expect_mean(y == 0, 0.75, 3. / 16);
  EXPECT_TRUE(holds(y.amax(), {4}));
  y.sum().backward();
  EXPECT_TRUE(holds(x.grad(), y.to_vector<double>()));
}

TEST_F(Random, TheSeedAloneDecidesCompiledOrNot) {
  const auto draw = [] {
    const Tensor x = randn({3, 700});
    return cat({x.flatten(), rand_like(x.transpose(0, 1)).flatten(),
                randn_like(x).sum(0), rand({5}), randint(0, 1000, {5}),
                randperm(9)});
  };
  const std::vector<double> first = draw().to_vector<double>();
  EXPECT_FALSE(holds(draw(), first, 0.1));
  manual_seed(1);
  EXPECT_TRUE(holds(draw(), first));
  manual_seed(1);
  EXPECT_TRUE(holds(compile(draw)(), first, 1e-6));
  manual_seed(2);
  EXPECT_FALSE(holds(draw(), first, 0.1));
}

// The long draw is split over threads, and the short ones are not.
TEST_F(Random, OneLongDrawEqualsManyShortOnes) {
  const std::vector<double> whole = randn({kCount}).to_vector<double>();
  manual_seed(1);
  Tensors parts;
  for (int i = 0; i < 200; ++i) {
    parts.push_back(randn({kCount / 200}));
  }
  EXPECT_TRUE(holds(cat(parts), whole));
}

TEST_F(Random, ImpossibleRequestsFail) {
  EXPECT_TRUE(fails_with("randint: low 3 must be below high 3",
                         [] { randint(3, 3, {1}); }));
  EXPECT_TRUE(fails_with("randint: uint8 cannot hold 0 to 256",
                         [] { randint(0, 257, {1}, {DType::kUInt8}); }));
  EXPECT_TRUE(fails_with("randperm: uint8 cannot hold 0 to 256",
                         [] { randperm(257, {DType::kUInt8}); }));
  EXPECT_TRUE(fails_with("randint: float32 cannot hold",
                         [] { randint(0, 1 << 25, {1}, {DType::kFloat32}); }));
  EXPECT_TRUE(fails_with("rand: needs a floating-point type",
                         [] { rand({1}, {DType::kInt64}); }));
  EXPECT_TRUE(fails_with("dropout: p must be between 0 and 1",
                         [] { nn::dropout(ones({1}), 1.5); }));
}

TEST(Sampling, FollowsItsDistributions) {
  constexpr int64_t kDraws = 40'000;
  const double error = 5 / std::sqrt(kDraws);
  manual_seed(0);
  const Tensor chances = reals({0, 0.2, 1}).expand({kDraws, 3});
  EXPECT_TRUE(holds(bernoulli(chances).sum(0)[whole({0, 2})], {0, kDraws}));
  EXPECT_NEAR(bernoulli(chances).mean(0)[1].item<double>(), 0.2, 0.4 * error);
  EXPECT_NEAR(empty({kDraws}).bernoulli_(0.8).mean().item<double>(), 0.8,
              0.4 * error);
  const Tensor logs = empty({kDraws}).log_normal_(-1, 0.5).log();
  EXPECT_NEAR(logs.mean().item<double>(), -1, 0.5 * error);
  EXPECT_NEAR(logs.std().item<double>(), 0.5, 0.36 * error);
  EXPECT_TRUE(
      holds(stack({randint(3, {999}).min(), randint(3, {999}).max()}), {0, 2}));

  // Class 3 and then class 0 has a chance of 5/8 times 1/3.
  const Tensor drawn = multinomial(reals({1, 0, 2, 5}).expand({kDraws, 4}), 3);
  EXPECT_TRUE((drawn.sort().values == whole({0, 2, 3})).all().item<bool>());
  const Tensor hits = (drawn.select(1, 0) == 3) & (drawn.select(1, 1) == 0);
  EXPECT_NEAR(hits.sum().item<double>() / kDraws, 5. / 24, 0.41 * error);
}

}  // namespace
}  // namespace tandem::test
