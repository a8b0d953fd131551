// The float32 ops. Highway compiles this file once for each instruction set.
#include "tensor/cpu/kernel/simd.h"

#include <cmath>
#include <limits>
#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/kernel/simd.cc"
// clang-format off
#include "hwy/foreach_target.h"  // Must come before highway.h.
#include "hwy/highway.h"
#include "hwy/contrib/math/math-inl.h"
#include "tensor/cpu/kernel/simd_map-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tandem::internal::cpu {
namespace HWY_NAMESPACE {
namespace {

using Floats = hn::ScalableTag<float>;
using Words = hn::Rebind<uint32_t, Floats>;
using Vec = hn::Vec<Floats>;
using Mask = hn::Mask<Floats>;

constexpr Floats kFloats;
constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(kFloats));
constexpr float kInfinity = std::numeric_limits<float>::infinity();

HWY_INLINE Vec splat(float value) { return hn::Set(kFloats, value); }

// Highway's math functions assume finite arguments inside their domains. These
// add what IEEE 754 asks for outside them.

Vec keep_nan(Vec x, Vec result) {
  return hn::IfThenElse(hn::IsNaN(x), x, result);
}

Vec exp(Vec x) {
  return keep_nan(x, hn::Exp(kFloats, hn::Clamp(x, splat(-105), splat(89))));
}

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

// Leaves the lanes beyond Highway's range reduction to the C library.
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
// The coefficients start with the constant one.
template <size_t kCount>
Vec polynomial(Vec x, const float (&coefficients)[kCount]) {
  Vec sum = splat(coefficients[kCount - 1]);
#pragma GCC unroll 8
  for (size_t i = kCount - 1; i > 0; --i) {
    sum = hn::MulAdd(sum, x, splat(coefficients[i - 1]));
  }
  return sum;
}

// An odd function that rounds to 1 from `limit` on, as x P(x^2) / Q(x^2). The
// two below are minimax fits, with relative errors of 2e-8 before rounding.
template <size_t kCount>
Vec saturating(Vec x, float limit, const float (&p)[kCount],
               const float (&q)[kCount]) {
  const Vec size = hn::Abs(x);
  const Vec square = hn::Mul(x, x);
  const Vec ratio =
      hn::Div(hn::Mul(size, polynomial(square, p)), polynomial(square, q));
  const Mask full = hn::Or(hn::Ge(size, splat(limit)), hn::Gt(ratio, splat(1)));
  return hn::CopySignToAbs(hn::IfThenElse(full, splat(1), ratio), x);
}

Vec tanh(Vec x) {
  return saturating(
      x, 9.02F, {1, 0.133826867, 0.0034974576, 2.063582e-5, 1.33842875e-8},
      {1, 0.467160076, 0.0258843601, 0.000328851718, 7.79024788e-7});
}

Vec erf(Vec x) {
  return saturating(x, 3.92F,
                    {1.12837923, 0.189879745, 0.0526793376, 0.00374284806,
                     0.000284339359, 2.05388278e-6},
                    {1, 0.501609504, 0.113891475, 0.0149240242, 0.00115693384,
                     3.81022764e-5});
}

// exp(-x) is 2^n exp(r), for a whole n and a small r. It need not be exact
// where it is subnormal, which makes it half the work of exp().
Vec sigmoid(Vec x) {
  // Adding this rounds to n, and leaves the exponent of 2^n in the low bits.
  const Vec shifter = splat(0x1.8p23F + 127);
  const Vec bounded = hn::Clamp(x, splat(-89), splat(87));
  const Vec shifted =
      hn::NegMulAdd(bounded, splat(std::numbers::log2e_v<float>), shifter);
  const Vec n = hn::Sub(shifted, shifter);
  // ln 2 in two parts, of which the first multiplies exactly.
  const Vec r = hn::NegMulAdd(n, splat(-2.12194440e-4F),
                              hn::NegMulSub(n, splat(0.693359375F), bounded));
  const Vec power =
      hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(Words(), shifted)));
  const Vec series =
      polynomial(r, {1, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720});
  return keep_nan(x, hn::Div(splat(1), hn::MulAdd(series, power, splat(1))));
}

Vec sqrt(Vec x) { return hn::Sqrt(x); }
Vec neg(Vec x) { return hn::Neg(x); }
Vec abs(Vec x) { return hn::Abs(x); }
Vec relu(Vec x) { return hn::IfThenZeroElse(hn::Le(x, splat(0)), x); }
Vec sign(Vec x) {
  return hn::IfThenElseZero(hn::Gt(hn::Abs(x), splat(0)),
                            hn::CopySignToAbs(splat(1), x));
}

Vec add(Vec a, Vec b) { return hn::Add(a, b); }
Vec sub(Vec a, Vec b) { return hn::Sub(a, b); }
Vec mul(Vec a, Vec b) { return hn::Mul(a, b); }
Vec div(Vec a, Vec b) { return hn::Div(a, b); }
Vec maximum(Vec a, Vec b) {
  return keep_nan(a, hn::IfThenElse(hn::Gt(a, b), a, b));
}
Vec minimum(Vec a, Vec b) {
  return keep_nan(a, hn::IfThenElse(hn::Lt(a, b), a, b));
}
Mask eq(Vec a, Vec b) { return hn::Eq(a, b); }
Mask ne(Vec a, Vec b) { return hn::Not(hn::Eq(a, b)); }
Mask lt(Vec a, Vec b) { return hn::Lt(a, b); }
Mask le(Vec a, Vec b) { return hn::Le(a, b); }

Vec lerp(Vec start, Vec end, Vec weight) {
  const Mask near_start = hn::Lt(hn::Abs(weight), splat(0.5F));
  const Vec share =
      hn::IfThenElse(near_start, weight, hn::Sub(weight, splat(1)));
  return hn::Add(hn::IfThenElse(near_start, start, end),
                 hn::Mul(share, hn::Sub(end, start)));
}

Vec where(Mask condition, Vec a, Vec b) {
  return hn::IfThenElse(condition, a, b);
}
Vec from_bool(Mask x) { return hn::IfThenElseZero(x, splat(1)); }

using Unary = Map<Floats, float(float)>;
using Binary = Map<Floats, float(float, float)>;
using Ternary = Map<Floats, float(float, float, float)>;
using Comparison = Map<Floats, bool(float, float)>;

BlockFn find_op(Op op, DType first) {
  switch (op) {
    case Op::kCopy:
      return first == DType::kBool ? Map<Floats, float(bool)>::block<from_bool>
                                   : nullptr;
    case Op::kNeg:
      return Unary::block<neg>;
    case Op::kAbs:
      return Unary::block<abs>;
    case Op::kSign:
      return Unary::block<sign>;
    case Op::kRelu:
      return Unary::block<relu>;
    case Op::kExp:
      return Unary::block<exp>;
    case Op::kLog:
      return Unary::block<log, 1>;
    case Op::kLog1p:
      return Unary::block<log1p, 1>;
    case Op::kSqrt:
      return Unary::block<sqrt>;
    case Op::kSin:
      return Unary::block<sin, 1>;
    case Op::kCos:
      return Unary::block<cos, 1>;
    case Op::kTanh:
      return Unary::block<tanh>;
    case Op::kSigmoid:
      return Unary::block<sigmoid>;
    case Op::kErf:
      return Unary::block<erf>;
    case Op::kLerp:
      return Ternary::block<lerp>;
    case Op::kAdd:
      return Binary::block<add>;
    case Op::kSub:
      return Binary::block<sub>;
    case Op::kMul:
      return Binary::block<mul>;
    case Op::kDiv:
      return Binary::block<div>;
    case Op::kMaximum:
      return Binary::block<maximum>;
    case Op::kMinimum:
      return Binary::block<minimum>;
    case Op::kEq:
      return Comparison::block<eq>;
    case Op::kNe:
      return Comparison::block<ne>;
    case Op::kLt:
      return Comparison::block<lt>;
    case Op::kLe:
      return Comparison::block<le>;
    case Op::kWhere:
      return Map<Floats, float(bool, float, float)>::block<where>;
    default:
      return nullptr;
  }
}

Vec sub_from(Vec a, Vec b) { return hn::Sub(b, a); }

template <auto kFirst, auto kSecond>
Vec both(Vec a, Vec b, Vec c) {
  return kSecond(kFirst(a, b), c);
}

template <auto kFirst>
BlockFn find_second(Op second, bool swapped) {
  switch (second) {
    case Op::kAdd:
      return Ternary::block<both<kFirst, add>>;
    case Op::kSub:
      return swapped ? Ternary::block<both<kFirst, sub_from>>
                     : Ternary::block<both<kFirst, sub>>;
    case Op::kMul:
      return Ternary::block<both<kFirst, mul>>;
    default:
      return nullptr;
  }
}

BlockFn find_pair(Op first, Op second, bool swapped) {
  switch (first) {
    case Op::kAdd:
      return find_second<add>(second, swapped);
    case Op::kSub:
      return find_second<sub>(second, swapped);
    case Op::kMul:
      return find_second<mul>(second, swapped);
    default:
      return nullptr;
  }
}

}  // namespace
}  // namespace HWY_NAMESPACE
}  // namespace tandem::internal::cpu
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem::internal::cpu {

HWY_EXPORT(find_op);
HWY_EXPORT(find_pair);

BlockFn find_simd_op(Op op, DType first) {
  return HWY_DYNAMIC_DISPATCH(find_op)(op, first);
}

BlockFn find_simd_pair(Op first, Op second, bool swapped) {
  return HWY_DYNAMIC_DISPATCH(find_pair)(first, second, swapped);
}

}  // namespace tandem::internal::cpu
#endif
