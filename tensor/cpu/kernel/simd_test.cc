// The vectorized functions against <cmath>, over the whole range of
// floats, with every instruction set that this processor has.
#include "tensor/cpu/kernel/simd.h"

#include <bit>
#include <cfloat>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <vector>

#include "gtest/gtest.h"
#include "hwy/targets.h"
#include "tensor/cpu/kernel/block_ops.h"
#include "tensor/ir/random_bits.h"

namespace tandem::internal::cpu {
namespace {

using Limits = std::numeric_limits<float>;

// With both signs: the limits of the type, and those of the functions.
std::vector<float> special_values() {
  std::vector<float> values;
  for (float x : {0.F,
                  Limits::denorm_min(),
                  1e-40F,
                  Limits::min(),
                  1e-8F,
                  0.5F,
                  0.99999994F,
                  1.F,
                  1.5707964F,
                  3.1415927F,
                  20.F,
                  87.4F,
                  88.7F,
                  88.8F,
                  103.F,
                  104.F,
                  200.F,
                  39000.F,
                  39001.F,
                  1e20F,
                  Limits::max(),
                  Limits::infinity(),
                  Limits::quiet_NaN()}) {
    values.insert(values.end(), {x, -x});
  }
  return values;
}

std::vector<float> arguments() {
  std::vector<float> values = special_values();
  for (uint64_t bits = 0; bits <= UINT32_MAX; bits += 100'003) {
    values.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  }
  return values;
}

// Within `ulps` units in the last place, plus `slack`.
bool close(float actual, double exact, int ulps, double slack = 0) {
  const auto rounded = static_cast<float>(exact);
  if (!std::isfinite(rounded)) {
    return actual == rounded || (std::isnan(actual) && std::isnan(rounded));
  }
  const double ulp = std::max<double>(std::abs(exact) * Limits::epsilon(),
                                      Limits::denorm_min());
  return std::abs(double{actual} - rounded) <= ulps * ulp + slack;
}

BlockFn block_op(Op op) {
  return find_block_op(op, DType::kFloat32, DType::kFloat32);
}

void check_unary(Op op, double (*exact)(double), int ulps, double slack = 0) {
  static const std::vector<float> kX = arguments();
  std::vector<float> y(kX.size());
  block_op(op)(std::ssize(kX), y.data(), kX.data(), nullptr, nullptr, 0);
  for (size_t i = 0; i < kX.size(); ++i) {
    ASSERT_TRUE(close(y[i], exact(kX[i]), ulps, slack))
        << info(op).name << '(' << kX[i] << ") is " << y[i] << ", not "
        << exact(kX[i]);
  }
}

template <class Result>
void check_binary(Op op, Result (*exact)(float, float)) {
  const std::vector<float> values = special_values();
  for (float a : values) {
    for (float b : values) {
      Result y{};
      block_op(op)(1, &y, &a, &b, nullptr, 0);
      ASSERT_TRUE(close(y, exact(a, b), 0))
          << info(op).name << '(' << a << ", " << b << ") is " << y;
    }
  }
}

// The parameter is the best of Highway's targets that may be chosen.
class FloatMath : public testing::TestWithParam<int64_t> {
 protected:
  void SetUp() override { hwy::DisableTargets(GetParam() - 1); }
  void TearDown() override { hwy::DisableTargets(0); }
};

TEST_P(FloatMath, ExactFunctions) {
  check_unary(Op::kNeg, [](double x) { return -x; }, 0);
  check_unary(Op::kAbs, std::fabs, 0);
  check_unary(Op::kSqrt, std::sqrt, 0);
  check_unary(Op::kFloor, std::floor, 0);
  check_unary(Op::kRound, std::rint, 0);
  check_unary(Op::kRelu, [](double x) { return x < 0 ? 0 : x; }, 0);
  check_unary(
      Op::kSign, [](double x) { return x > 0   ? 1.
                                       : x < 0 ? -1.
                                               : 0.; }, 0);
}

TEST_P(FloatMath, ExponentialsAndLogarithms) {
  check_unary(Op::kExp, std::exp, 4);
  check_unary(Op::kExpm1, std::expm1, 4);
  check_unary(Op::kLog, std::log, 4);
  check_unary(Op::kLog1p, std::log1p, 4);
  check_unary(Op::kTanh, std::tanh, 4);
  check_unary(Op::kErf, std::erf, 4);
  // As in PyTorch, it is 0 from where exp(-x) overflows.
  check_unary(
      Op::kSigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }, 4,
      Limits::min());
}

TEST_P(FloatMath, FunctionsInFloat64) {
  const std::vector<float> given = arguments();
  std::vector<double> x(given.begin(), given.end());
  for (const double edge : {DBL_TRUE_MIN, 1e-310, DBL_MIN, 1e-200, 705.9, 709.7,
                            709.9, 740.0, 746.0, 1e200, DBL_MAX}) {
    x.insert(x.end(), {edge, -edge});
  }
  for (int step = -2200; step < 2200; ++step) {
    x.push_back(step * 0.00317);  // With all 53 bits.
  }
  const auto check = [&](Op op, double (*exact)(double)) {
    std::vector<double> y(x.size());
    find_block_op(op, DType::kFloat64, DType::kFloat64)(
        std::ssize(x), y.data(), x.data(), nullptr, nullptr, 0);
    for (size_t i = 0; i < x.size(); ++i) {
      const double right = exact(x[i]);
      ASSERT_TRUE(std::isnan(right)
                      ? std::isnan(y[i])
                      : y[i] == right ||
                            std::abs(y[i] - right) <=
                                4 * DBL_EPSILON * std::abs(right) + DBL_MIN)
          << info(op).name << '(' << x[i] << ") is " << y[i] << ", not "
          << right;
    }
  };
  check(Op::kExp, std::exp);
  check(Op::kExpm1, std::expm1);
  check(Op::kLog, std::log);
  check(Op::kLog1p, std::log1p);
  check(Op::kSqrt, std::sqrt);
  check(Op::kSin, std::sin);
  check(Op::kCos, std::cos);
  check(Op::kErf, std::erf);
  check(Op::kFloor, std::floor);
  check(Op::kRound, std::rint);
  check(Op::kAbs, std::fabs);
  check(Op::kRelu, [](double z) { return z < 0 ? 0 : z; });
  check(Op::kSign,
        [](double z) { return (z > 0 ? 1.0 : 0) - (z < 0 ? 1 : 0); });
  check(Op::kTanh, std::tanh);
  check(Op::kSigmoid, [](double z) { return 1 / (1 + std::exp(-z)); });
}

TEST_P(FloatMath, SineAndCosine) {
  check_unary(Op::kSin, std::sin, 4);
  check_unary(Op::kCos, std::cos, 4);
}

TEST_P(FloatMath, Arithmetic) {
  check_binary(Op::kAdd, +[](float a, float b) { return a + b; });
  check_binary(Op::kSub, +[](float a, float b) { return a - b; });
  check_binary(Op::kMul, +[](float a, float b) { return a * b; });
  check_binary(Op::kDiv, +[](float a, float b) { return a / b; });
  check_binary(
      Op::kPow, +[](float a, float b) {
        return static_cast<float>(std::pow(double{a}, double{b}));
      });
}

TEST_P(FloatMath, LerpIsExactAtItsEndsAndBetweenEqualOnes) {
  const auto lerp = [](float start, float end, float weight) {
    float y = 0;
    block_op(Op::kLerp)(1, &y, &start, &end, &weight, 0);
    return y;
  };
  for (float a : {0.1F, -3.3F, 1e-20F, 7e20F}) {
    for (float b : {0.7F, -1e-9F, 3e12F}) {
      EXPECT_EQ(lerp(a, b, 0), a);
      EXPECT_EQ(lerp(a, b, 1), b);
    }
    for (float weight : {-2.F, 1e-4F, 0.3F, 0.5F, 0.9999F, 3.F}) {
      EXPECT_EQ(lerp(a, a, weight), a);
    }
  }
  for (float weight : {-2.F, -0.25F, 0.25F, 0.5F, 0.75F, 3.F}) {
    EXPECT_EQ(lerp(2, 10, weight), 2 + 8 * weight);
  }
}

TEST_P(FloatMath, Comparisons) {
  check_binary(Op::kEq, +[](float a, float b) { return a == b; });
  check_binary(Op::kNe, +[](float a, float b) { return a != b; });
  check_binary(Op::kLt, +[](float a, float b) { return a < b; });
  check_binary(Op::kLe, +[](float a, float b) { return a <= b; });
  check_binary(
      Op::kMaximum, +[](float a, float b) {
        return std::isunordered(a, b) ? Limits::quiet_NaN() : std::fmax(a, b);
      });
  check_binary(
      Op::kMinimum, +[](float a, float b) {
        return std::isunordered(a, b) ? Limits::quiet_NaN() : std::fmin(a, b);
      });
}

TEST_P(FloatMath, Powers) {
  std::vector<float> exponents = special_values();
  exponents.insert(exponents.end(),
                   {1.7F, -0.3F, 2, 3, -3, 17, 0x1p23F + 1, 1e4F});
  std::vector<float> bases = arguments();
  for (int i = -500; i < 500; ++i) {
    bases.push_back(1 + static_cast<float>(i) * 1e-5F);
  }
  std::vector<float> y(bases.size());
  for (float exponent : exponents) {
    const std::vector<float> copies(kUniformCopies, exponent);
    block_op(Op::kPow)(std::ssize(bases), y.data(), bases.data(), copies.data(),
                       nullptr, 2);
    for (size_t i = 0; i < bases.size(); ++i) {
      const double exact = std::pow(double{bases[i]}, double{exponent});
      ASSERT_TRUE(
          close(y[i], exact, 1) &&
          (std::isnan(exact) || std::signbit(y[i]) == std::signbit(exact)))
          << "pow(" << bases[i] << ", " << exponent << ") is " << y[i];
    }
  }
}

TEST_P(FloatMath, DrawsAreThoseOfTheScalarCode) {
  const std::vector<uint64_t> keys(kUniformCopies, 0x123456789abcdef);
  std::vector<uint64_t> counters(10'007);
  std::iota(counters.begin(), counters.end(), UINT32_MAX - uint64_t{5000});
  std::vector<float> uniform(counters.size()), normal(counters.size());
  for (const auto& [op, to] : {std::pair{Op::kUniform, uniform.data()},
                               {Op::kNormal, normal.data()}}) {
    block_op(op)(std::ssize(counters), to, keys.data(), counters.data(),
                 nullptr, 1);
  }
  for (size_t i = 0; i < counters.size(); ++i) {
    const uint64_t bits = random_bits(keys[0], counters[i]);
    ASSERT_EQ(uniform[i], to_uniform<float>(bits));
    ASSERT_TRUE(close(normal[i], to_normal<float>(bits), 8)) << i;
  }
}

TEST_P(FloatMath, MaximaPreferNanAndThePositiveZero) {
  const float nan = Limits::quiet_NaN(), lowest = -Limits::infinity();
  for (const auto& [rest, best] : {std::pair{Limits::infinity(), nan},
                                   {1, -nan},
                                   {-0.F, 0},
                                   {-1, -0.F},
                                   {-2, -1},
                                   {lowest, lowest}}) {
    constexpr int64_t kSide = 37;
    std::vector<float> values(kSide * kSide, rest), maxima(2 * kSide, lowest);
    for (int64_t i = 0; i < kSide; ++i) {
      values[i * kSide + i] = best;
    }
    simd_max_rows(values.data(), kSide, kSide, maxima.data(), 1);
    simd_max_columns(values.data(), kSide, kSide, maxima.data() + kSide);
    for (float found : maxima) {
      ASSERT_TRUE(std::isnan(best) ? std::isnan(found)
                                   : found == best && std::signbit(found) ==
                                                          std::signbit(best))
          << found << " for " << best;
    }
  }
}

// Compares an op on every pair of `values` with `exact`.
template <class Out, class In>
void check_integers(Op op, DType dtype, DType first, std::vector<In> values,
                    auto exact) {
  constexpr size_t kCount = 301;
  std::vector<In> a, b;
  for (size_t i = 0; i < kCount; ++i) {
    a.push_back(values[i % values.size()]);
    b.push_back(values[i / values.size() % values.size()]);
  }
  std::vector<Out> y(kCount);
  find_block_op(op, dtype, first)(kCount, y.data(), a.data(), b.data(), nullptr,
                                  0);
  for (size_t i = 0; i < kCount; ++i) {
    ASSERT_EQ(y[i], static_cast<Out>(exact(a[i], b[i])))
        << info(op).name << " at " << i;
  }
}

TEST_P(FloatMath, IntegersAndBools) {
  using enum DType;
  const std::vector<int64_t> longs{INT64_MIN, -(int64_t{1} << 32), -1,       0,
                                   1,         int64_t{1} << 32,    INT64_MAX};
  check_integers<int64_t>(Op::kAdd, kInt64, kInt64, longs,
                          std::plus<uint64_t>());
  check_integers<int64_t>(Op::kSub, kInt64, kInt64, longs,
                          std::minus<uint64_t>());
  check_integers<uint8_t>(Op::kEq, kInt64, kInt64, longs, std::equal_to());
  check_integers<uint8_t>(Op::kNe, kInt64, kInt64, longs, std::not_equal_to());
  check_integers<uint8_t>(Op::kLt, kInt64, kInt64, longs, std::less());
  check_integers<uint8_t>(Op::kLe, kInt64, kInt64, longs, std::less_equal());
  const std::vector<uint8_t> flags{0, 1};
  for (const auto& [both, either] :
       {std::pair{Op::kMul, Op::kAdd}, {Op::kMinimum, Op::kMaximum}}) {
    check_integers<uint8_t>(both, kBool, kBool, flags, std::logical_and());
    check_integers<uint8_t>(either, kBool, kBool, flags, std::logical_or());
  }
  check_integers<uint8_t>(Op::kEq, kBool, kBool, flags, std::equal_to());
  check_integers<uint8_t>(Op::kNe, kBool, kBool, flags, std::not_equal_to());
  const auto first = [](uint8_t a, uint8_t) { return a; };
  check_integers<int64_t>(Op::kCopy, kInt64, kBool, flags, first);
  check_integers<float, uint8_t>(Op::kCopy, kFloat32, kUInt8, {0, 1, 128, 255},
                                 first);
}

std::vector<int64_t> available_targets() {
  std::vector<int64_t> targets;
  for (int64_t target : {HWY_AVX3, HWY_AVX2, HWY_SSE2}) {
    if ((hwy::SupportedTargets() & target) != 0) {
      targets.push_back(target);
    }
  }
  return targets;
}

INSTANTIATE_TEST_SUITE_P(Targets, FloatMath,
                         testing::ValuesIn(available_targets()),
                         [](const auto& target) {
                           return hwy::TargetName(target.param);
                         });

}  // namespace
}  // namespace tandem::internal::cpu
