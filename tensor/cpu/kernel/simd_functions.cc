// The functions that generated code has no formula for, in float32 and float64.
// Highway compiles this file once for each instruction set.
#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <type_traits>

#include "tensor/cpu/kernel/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/kernel/simd_functions.cc"
// clang-format off
#include "hwy/foreach_target.h"  // Must come before highway.h.
#include "hwy/highway.h"
#include "hwy/contrib/math/math-inl.h"
#include "tensor/cpu/kernel/simd_map-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tandem::internal::cpu::HWY_NAMESPACE {
namespace {

// erf and its slope at each multiple of 1 / kSteps, up to where it rounds to 1.
struct ErfTable {
  static constexpr int kSteps = 128, kEnd = 6;

  ErfTable() {
    for (size_t i = 0; i < values.size(); ++i) {
      const double x = static_cast<double>(i) / kSteps;
      values[i] = std::erf(x);
      slopes[i] = 2 * std::numbers::inv_sqrtpi * std::exp(-x * x);
    }
  }

  std::array<double, kSteps * kEnd + 1> values, slopes;
};

// Highway's functions assume finite arguments inside their domains. These add
// what IEEE 754 asks for outside them.
template <class T>
struct Functions {
  using Tag = hn::ScalableTag<T>;
  using Vec = hn::Vec<Tag>;
  static constexpr Tag kTag{};
  static constexpr T kInfinity = std::numeric_limits<T>::infinity();
  static constexpr T kMaxPower = sizeof(T) == 4 ? 87 : 706;
  static constexpr T kMaxAngle = 39000;

  static Vec splat(T value) { return hn::Set(kTag, value); }

  // Recomputes with libm the lanes whose `size` is above the limit, or NaN.
  HWY_NOINLINE static Vec mend(Vec x, Vec size, T limit, Vec result,
                               T (*exact)(T)) {
    if (hn::AllTrue(kTag, hn::Le(size, splat(limit)))) {
      return result;
    }
    std::array<T, hn::MaxLanes(kTag)> arguments, sizes, results;
    hn::StoreU(x, kTag, arguments.data());
    hn::StoreU(size, kTag, sizes.data());
    hn::StoreU(result, kTag, results.data());
    for (size_t i = 0; i < results.size(); ++i) {
      results[i] = sizes[i] <= limit ? results[i] : exact(arguments[i]);
    }
    return hn::LoadU(kTag, results.data());
  }

  static Vec log(Vec x) {
    Vec result = hn::Log(kTag, x);
    result = hn::IfThenElse(hn::Lt(x, splat(kInfinity)), result, x);
    result = hn::IfThenElse(hn::Eq(x, splat(0)), splat(-kInfinity), result);
    return hn::IfThenElse(hn::Lt(x, splat(0)), hn::NaN(kTag), result);
  }

  // The factor undoes the rounding of 1 + x.
  static Vec log1p(Vec x) {
    const Vec sum = hn::Add(x, splat(1));
    const Vec result = hn::Mul(log(sum), hn::Div(x, hn::Sub(sum, splat(1))));
    const auto exact =
        hn::Or(hn::Eq(sum, splat(1)), hn::Eq(x, splat(kInfinity)));
    return hn::IfThenElse(exact, x, result);
  }

  static Vec expm1(Vec x) {
    const Vec result = hn::Expm1(kTag, hn::Max(x, splat(-kMaxPower)));
    return mend(x, x, kMaxPower, hn::CopySign(result, x),
                [](T y) { return std::expm1(y); });
  }

  static Vec sin(Vec x) {
    const Vec result =  // A zero keeps its sign.
        hn::IfThenElse(hn::Eq(x, splat(0)), x, hn::Sin(kTag, x));
    return mend(x, hn::Abs(x), kMaxAngle, result,
                [](T y) { return std::sin(y); });
  }

  static Vec cos(Vec x) {
    return mend(x, hn::Abs(x), kMaxAngle, hn::Cos(kTag, x),
                [](T y) { return std::cos(y); });
  }

  static Vec floor(Vec x) { return hn::CopySign(hn::Floor(x), x); }
  static Vec round(Vec x) { return hn::CopySign(hn::Round(x), x); }

  // The rest are for float64.

  static Vec exp(Vec x) {
    return mend(x, x, kMaxPower, hn::Exp(kTag, x),
                [](T y) { return std::exp(y); });
  }

  static Vec tanh(Vec x) {
    return hn::IfThenElse(hn::IsNaN(x), x, hn::Tanh(kTag, x));
  }

  static Vec sigmoid(Vec x) {
    const Vec small = hn::Exp(kTag, hn::Neg(hn::Abs(x)));  // No overflow.
    const Vec top = hn::IfThenElse(hn::Lt(x, splat(0)), small, splat(1));
    return hn::IfThenElse(hn::IsNaN(x), x,
                          hn::Div(top, hn::Add(splat(1), small)));
  }

  // Taylor's series about the nearest entry of the table. Its terms are
  // Hermite's polynomials, which follow from the two before.
  static Vec erf(Vec x) {
    static const ErfTable kTable;
    const Vec end = splat(ErfTable::kEnd);
    const Vec size = hn::IfThenElse(hn::Lt(hn::Abs(x), end), hn::Abs(x), end);
    const Vec steps = hn::Round(hn::Mul(size, splat(ErfTable::kSteps)));
    const Vec near = hn::Mul(steps, splat(1.0 / ErfTable::kSteps));
    const Vec gap = hn::Sub(size, near),
              minus_two_gaps = hn::Mul(gap, splat(-2));
    const Vec a = hn::Mul(minus_two_gaps, near),
              b = hn::Mul(minus_two_gaps, gap);
    Vec before = splat(0), term = splat(1), sum = term;
    double factorial = 1;
#pragma GCC unroll 6
    for (int n = 0; n < 6; ++n) {
      const Vec next =
          hn::MulAdd(a, term, hn::Mul(hn::Mul(b, splat(n)), before));
      before = term;
      term = next;
      factorial *= n + 2;
      sum = hn::MulAdd(term, splat(1 / factorial), sum);
    }
    const auto index = hn::ConvertTo(hn::RebindToSigned<Tag>(), steps);
    const Vec result = hn::MulAdd(
        hn::Mul(sum, gap), hn::GatherIndex(kTag, kTable.slopes.data(), index),
        hn::GatherIndex(kTag, kTable.values.data(), index));
    return hn::IfThenElse(hn::IsNaN(x), x, hn::CopySignToAbs(result, x));
  }

  template <auto kF>
  static constexpr BlockFn kBlock = Map<Tag, T(T)>::template block<kF, 1>;

  static BlockFn find(Op op) {
    // clang-format off
    if constexpr (std::is_same_v<T, double>) {
      switch (op) {
        case Op::kExp:     return kBlock<exp>;
        case Op::kTanh:    return kBlock<tanh>;
        case Op::kSigmoid: return kBlock<sigmoid>;
        case Op::kErf:     return kBlock<erf>;
        default:           break;
      }
    }
    switch (op) {
      case Op::kLog:   return kBlock<log>;
      case Op::kLog1p: return kBlock<log1p>;
      case Op::kExpm1: return kBlock<expm1>;
      case Op::kSin:   return kBlock<sin>;
      case Op::kCos:   return kBlock<cos>;
      case Op::kFloor: return kBlock<floor>;
      case Op::kRound: return kBlock<round>;
      default:         return nullptr;
    }
    // clang-format on
  }
};

BlockFn find_function(Op op, DType dtype) {
  return dtype == DType::kFloat32   ? Functions<float>::find(op)
         : dtype == DType::kFloat64 ? Functions<double>::find(op)
                                    : nullptr;
}

}  // namespace
}  // namespace tandem::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem::internal::cpu {

HWY_EXPORT(find_function);

BlockFn find_simd_function(Op op, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(find_function)(op, dtype);
}

}  // namespace tandem::internal::cpu
#endif
