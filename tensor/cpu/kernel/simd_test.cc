// The vectorized float32 functions against <cmath>, over the whole range of
// floats, with every instruction set that this processor has.
#include <bit>
#include <cmath>
#include <limits>
#include <vector>

#include "gtest/gtest.h"
#include "hwy/targets.h"
#include "tensor/cpu/kernel/block_ops.h"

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
  block_op(op)(std::ssize(kX), y.data(), kX.data(), nullptr, nullptr);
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
      block_op(op)(1, &y, &a, &b, nullptr);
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
  check_unary(Op::kRelu, [](double x) { return x < 0 ? 0 : x; }, 0);
  check_unary(
      Op::kSign, [](double x) { return x > 0   ? 1.
                                       : x < 0 ? -1.
                                               : 0.; }, 0);
}

TEST_P(FloatMath, ExponentialsAndLogarithms) {
  check_unary(Op::kExp, std::exp, 4);
  check_unary(Op::kLog, std::log, 4);
  check_unary(Op::kLog1p, std::log1p, 4);
  check_unary(Op::kTanh, std::tanh, 4);
  check_unary(Op::kErf, std::erf, 4);
  // As in PyTorch, it is 0 from where exp(-x) overflows.
  check_unary(
      Op::kSigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }, 4,
      Limits::min());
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
  check_binary(Op::kPow, +[](float a, float b) { return std::pow(a, b); });
}

TEST_P(FloatMath, LerpIsExactAtItsEndsAndBetweenEqualOnes) {
  const auto lerp = [](float start, float end, float weight) {
    float y = 0;
    block_op(Op::kLerp)(1, &y, &start, &end, &weight);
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
