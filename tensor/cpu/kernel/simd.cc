// The float32 ops. Highway compiles this file once for each instruction set.
#include "tensor/cpu/kernel/simd.h"

#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/kernel/simd.cc"
// clang-format off
#include "hwy/foreach_target.h"  // Must come before highway.h.
#include "hwy/highway.h"
#include "hwy/contrib/math/math-inl.h"
#include "tensor/cpu/kernel/simd_map-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tandem::internal::cpu::HWY_NAMESPACE {
namespace {

using Floats = hn::ScalableTag<float>;
using Words = hn::Rebind<uint32_t, Floats>;
using Vec = hn::Vec<Floats>;
using Mask = hn::Mask<Floats>;

constexpr Floats kFloats;
constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(kFloats));
constexpr float kInfinity = std::numeric_limits<float>::infinity();

HWY_INLINE Vec splat(float value) { return hn::Set(kFloats, value); }

HWY_INLINE Vec low_bits_to_exponent(Vec x) {
  return hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(Words(), x)));
}

#include "tensor/cpu/kernel/float_formulas-inl.h"

// Highway's math functions assume finite arguments inside their domains. These
// add what IEEE 754 asks for outside them.

Vec log(Vec x) {
  Vec result = hn::Log(kFloats, x);
  result = hn::IfThenElse(hn::Lt(x, splat(kInfinity)), result, x);
  result = hn::IfThenElse(hn::Eq(x, splat(0)), splat(-kInfinity), result);
  return hn::IfThenElse(hn::Lt(x, splat(0)), hn::NaN(kFloats), result);
}

// The factor undoes the rounding of 1 + x.
Vec log1p(Vec x) {
  const Vec sum = hn::Add(x, splat(1));
  const Vec result = hn::Mul(log(sum), hn::Div(x, hn::Sub(sum, splat(1))));
  const Mask exact = hn::Or(hn::Eq(sum, splat(1)), hn::Eq(x, splat(kInfinity)));
  return hn::IfThenElse(exact, x, result);
}

// Recomputes with libm the lanes too large for Highway's range reduction.
HWY_NOINLINE Vec mend_large(Vec x, Vec result, float (*exact)(float)) {
  constexpr float kLimit = 39000;
  if (hn::AllTrue(kFloats, hn::Le(hn::Abs(x), splat(kLimit)))) {
    return result;
  }
  float arguments[kLanes];
  float results[kLanes];
  hn::StoreU(x, kFloats, arguments);
  hn::StoreU(result, kFloats, results);
  for (int64_t i = 0; i < kLanes; ++i) {
    if (!(std::abs(arguments[i]) <= kLimit)) {
      results[i] = exact(arguments[i]);
    }
  }
  return hn::LoadU(kFloats, results);
}

Vec sin(Vec x) { return mend_large(x, hn::Sin(kFloats, x), ::sinf); }
Vec cos(Vec x) { return mend_large(x, hn::Cos(kFloats, x), ::cosf); }

using Unary = Map<Floats, float(float)>;

BlockFn find_op(Op op, DType first) {
  if (op == Op::kCopy && first != DType::kBool) {
    return nullptr;
  }
  switch (op) {
#undef TANDEM_CASE
#define TANDEM_CASE(name, formula, types) \
  case Op::name:                          \
    return Map<Floats, types>::block<formula>;
    TANDEM_FLOAT_FORMULAS(TANDEM_CASE)
    case Op::kLog:
      return Unary::block<log, 1>;
    case Op::kLog1p:
      return Unary::block<log1p, 1>;
    case Op::kSin:
      return Unary::block<sin, 1>;
    case Op::kCos:
      return Unary::block<cos, 1>;
    default:
      return nullptr;
  }
}

int lanes() { return kLanes; }

}  // namespace
}  // namespace tandem::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem::internal::cpu {

HWY_EXPORT(find_op);
HWY_EXPORT(lanes);

BlockFn find_simd_op(Op op, DType first) {
  return HWY_DYNAMIC_DISPATCH(find_op)(op, first);
}

int simd_lanes() { return HWY_DYNAMIC_DISPATCH(lanes)(); }

}  // namespace tandem::internal::cpu
#endif
