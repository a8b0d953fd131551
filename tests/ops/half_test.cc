// float16 and bfloat16, against the definition of their values.
#include <cmath>
#include <vector>

#include "tests/ops/expect.h"

namespace tandem::test {
namespace {

struct Format {
  DType dtype;
  int digits, lowest_exponent, highest_exponent;
};
constexpr Format kFormats[] = {{DType::kFloat16, 11, -14, 15},
                               {DType::kBFloat16, 8, -126, 127}};

double rounded(double x, const Format& format) {
  const double spacing = std::ldexp(
      1, std::max(std::ilogb(x), format.lowest_exponent) - format.digits + 1);
  const double nearest = std::nearbyint(x / spacing) * spacing;
  return std::ilogb(nearest) > format.highest_exponent ? x * INFINITY : nearest;
}

// Quarter steps reach every value, every tie, and both sides of each.
TEST(Half, RoundsToTheNearestAndTiesToEven) {
  for (const Format& format : kFormats) {
    std::vector<double> given, expected;
    for (int e = format.lowest_exponent - format.digits - 1;
         e <= format.highest_exponent; ++e) {
      for (int i = 0; i < 2 << format.digits; ++i) {
        const auto x = static_cast<float>(
            std::ldexp(1 + std::ldexp(i, -format.digits - 1), e) *
            (e % 2 == 0 ? 1 : -1));
        given.push_back(x);
        expected.push_back(rounded(x, format));
      }
    }
    const Tensor x = tensor(given, {std::ssize(given)}, {DType::kFloat32});
    EXPECT_TRUE(holds(x.to(format.dtype), expected));
    EXPECT_TRUE(
        holds(compile([&] { return x.to(format.dtype).to(DType::kFloat32); })(),
              expected));
    EXPECT_TRUE(holds(tensor({NAN, INFINITY, 0}, {3}, {format.dtype}),
                      {NAN, INFINITY, 0}));
  }
}

TEST(Half, MovesAndConverts) {
  const Tensor h = tensor({1, 2, 3, 4.5}, {2, 2}, {DType::kFloat16});
  EXPECT_TRUE(holds(cat({h.transpose(0, 1), full({1, 2}, 7, {h.dtype()})}),
                    {1, 3, 2, 4.5, 7, 7}));
  EXPECT_EQ(h[1][1].item<float>(), 4.5);
  EXPECT_EQ(testing::PrintToString(h[1]), "[3, 4.5] (float16 [2])");
  EXPECT_TRUE(holds(h.to(DType::kInt32), {1, 2, 3, 4}));
  EXPECT_EQ((h + h.to(DType::kBFloat16)).dtype(), DType::kFloat32);
}

std::vector<double> each_rounded(const Tensor& x, const Format& format) {
  std::vector<double> values = x.to_vector<double>();
  for (double& value : values) {
    value = value == 0 ? 0 : rounded(value, format);
  }
  return values;
}

// The lengths reach the unrolled loop, the single vectors and the tail.
TEST(Half, RoundsAfterEachOpOfAKernel) {
  for (const Format& format : kFormats) {
    for (const int64_t length : {1, 7, 16, 83, 1031}) {
      const Tensor a = randn({3, length}, {format.dtype});
      const Tensor b = randn({3, 1}, {format.dtype});
      const auto exactly = [&](const Tensor& wide) {
        return tensor(each_rounded(wide, format), wide.shape(),
                      {DType::kFloat32});
      };
      const Tensor x = a.to(DType::kFloat32), y = b.to(DType::kFloat32);
      const Tensor expected = exactly(exactly(exactly(x * y) + x) * 0.3);
      const auto f = [&] { return (a * b + a) * 0.3; };
      EXPECT_EQ(f().to_vector<float>(), expected.to_vector<float>());
      EXPECT_EQ(compile(f)().to_vector<float>(), expected.to_vector<float>());
    }
  }
}

TEST(Half, NumbersKeepTheirPrecisionExceptInComparisons) {
  const Tensor h = full({2}, 0.1, {DType::kFloat16});
  EXPECT_TRUE(holds(h == 0.1, {1, 1}));
  EXPECT_TRUE(holds(h * 131072, {13104, 13104}));
  EXPECT_EQ((h * full({}, 2.0)).dtype(), DType::kFloat16);
  EXPECT_EQ((h * full({2}, 2.0)).dtype(), DType::kFloat32);
  EXPECT_EQ((h * arange(2)).dtype(), DType::kFloat16);
}

TEST(Half, SumsAndMeansDoNotRoundOnTheWay) {
  EXPECT_TRUE(holds(ones({4096}, {DType::kBFloat16}).sum(), {4096}));
  const Tensor large = full({100, 100}, 300, {DType::kFloat16});
  EXPECT_TRUE(holds(large.mean(), {300}));
  EXPECT_TRUE(holds(large.norm(), {30000}));
  EXPECT_TRUE(holds(nn::adaptive_avg_pool2d(large.unsqueeze(0), 1), {300}));
}

TEST(Half, DrawsStayBelowOneAndDropoutKeepsItsChance) {
  manual_seed(0);
  const Tensor draws = rand({100'000}, {DType::kBFloat16});
  EXPECT_EQ(draws.amax().item<double>(), 255. / 256);
  const Tensor dropped = nn::dropout(ones_like(draws), 0.001) == 0;
  EXPECT_NEAR(dropped.sum().item<double>(), 100, 40);
  EXPECT_TRUE(fails_with("bfloat16 cannot hold",
                         [] { randint(0, 300, {1}, {DType::kBFloat16}); }));
}

// Large enough for the processor's bfloat16 instructions, where it has them.
// The sums are of whole numbers, and so exact until they are stored.
TEST(Half, LargeProductsAndConvolutionsRoundOnce) {
  manual_seed(0);
  const auto expect_rounded = [](auto f, const Shape& left,
                                 const Shape& right) {
    const Tensor a = randint(-3, 4, left), b = randint(-3, 4, right);
    const auto run = [&](DType dtype) {
      const Tensor x = a.to(dtype).requires_grad_(),
                   y = b.to(dtype).requires_grad_();
      const Tensor z = f(x, y);
      Tensors all = grad({z}, {x, y}, {.grad_outputs = {z.detach().sign()}});
      all.push_back(z);
      return all;
    };
    const Tensors halves = run(DType::kBFloat16), exact = run(DType::kFloat32);
    for (size_t i = 0; i < exact.size(); ++i) {
      EXPECT_TRUE(halves[i].to_vector<double>() ==
                  each_rounded(exact[i], kFormats[1]))
          << left << " and " << right << ", output " << i;
    }
  };
  cpu::set_settings({.conv_allow_winograd = false});
  expect_rounded(matmul, {301, 131}, {131, 177});
  expect_rounded(matmul, {3, 150, 97}, {3, 97, 140});
  expect_rounded(
      [](const Tensor& x, const Tensor& w) {
        return nn::linear(x.narrow(1, 3, 160), w);
      },
      {260, 170}, {140, 160});
  for (const int64_t kernel : {1, 3, 4}) {
    for (const int64_t stride : {1, 2}) {
      expect_rounded(
          [&](const Tensor& x, const Tensor& w) {
            return nn::conv2d(x, w, {},
                              {.stride = stride, .padding = kernel / 3});
          },
          {11, 67, 21, 18}, {70, 67, kernel, kernel});
    }
  }
  cpu::set_settings({});
}

}  // namespace
}  // namespace tandem::test
