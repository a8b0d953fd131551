// float16 and bfloat16, against the definition of their values.
#include <cmath>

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

TEST(Half, MovesAndConvertsButDoesNotCompute) {
  const Tensor h = tensor({1, 2, 3, 4.5}, {2, 2}, {DType::kFloat16});
  EXPECT_TRUE(holds(cat({h.transpose(0, 1), full({1, 2}, 7, {h.dtype()})}),
                    {1, 3, 2, 4.5, 7, 7}));
  EXPECT_EQ(h[1][1].item<float>(), 4.5);
  EXPECT_EQ(testing::PrintToString(h[1]), "[3, 4.5] (float16 [2])");
  EXPECT_TRUE(holds(h.to(DType::kInt32), {1, 2, 3, 4}));
  EXPECT_EQ((h + h.to(DType::kBFloat16)).dtype(), DType::kFloat32);
  EXPECT_TRUE(fails_with("mul: float16 is for storage", [&] { h * 2; }));
  EXPECT_TRUE(fails_with("sum: float16 is for storage", [&] { h.sum(); }));
  EXPECT_TRUE(
      fails_with("matmul: float16", [&] { compile([&] { matmul(h, h); })(); }));
}

}  // namespace
}  // namespace tandem::test
