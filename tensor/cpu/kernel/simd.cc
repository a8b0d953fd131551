// Highway compiles this file once for each instruction set.
#include "tensor/cpu/kernel/simd.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "tensor/ir/random_bits.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/kernel/simd.cc"
// clang-format off
#include "hwy/foreach_target.h"  // Must come before highway.h.
#include "hwy/highway.h"
#include "hwy/contrib/math/math-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tandem::internal::cpu {
namespace HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Words = hn::Rebind<uint32_t, Floats>;
using Bytes = hn::Rebind<uint8_t, Floats>;
using Vec = hn::Vec<Floats>;
using Mask = hn::Mask<Floats>;

constexpr Floats kFloats;
constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(kFloats));
constexpr float kInfinity = std::numeric_limits<float>::infinity();

HWY_INLINE Vec splat(float value) { return hn::Set(kFloats, value); }

// The lanes at one position of every operand. Only the last position of a
// block is not `kWhole`, and nothing beyond the block is touched.
template <bool kWhole>
struct Lanes {
  template <class D>
  HWY_INLINE hn::Vec<D> load(D d, const void* from) const {
    const auto* first = static_cast<const hn::TFromD<D>*>(from) + at;
    return kWhole ? hn::LoadU(d, first) : hn::LoadN(d, first, count);
  }
  template <class D>
  HWY_INLINE void store(D d, hn::Vec<D> value, void* to) const {
    auto* first = static_cast<hn::TFromD<D>*>(to) + at;
    kWhole ? hn::StoreU(value, d, first) : hn::StoreN(value, d, first, count);
  }

  HWY_INLINE Vec floats(const void* from) const { return load(kFloats, from); }
  HWY_INLINE Mask bools(const void* from) const {
    const auto words = hn::PromoteTo(Words(), load(Bytes(), from));
    return hn::RebindMask(kFloats, hn::Ne(words, hn::Zero(Words())));
  }
  HWY_INLINE void put(Vec value, void* to) const { store(kFloats, value, to); }
  HWY_INLINE void put(Mask mask, void* to) const {
    const auto ones =
        hn::IfThenElseZero(hn::RebindMask(Words(), mask), hn::Set(Words(), 1));
    store(Bytes(), hn::U8FromU32(ones), to);
  }

  int64_t at;
  int64_t count;
};

template <class Body>
HWY_INLINE void for_lanes(int64_t count, Body body) {
  int64_t at = 0;
#pragma GCC unroll 4
  for (; at + kLanes <= count; at += kLanes) {
    body(Lanes<true>{at, kLanes});
  }
  if (at < count) {
    body(Lanes<false>{at, count - at});
  }
}

template <Vec (*kF)(Vec)>
HWY_FLATTEN void unary(int64_t count, void* out, const void* a, const void*,
                       const void*) {
  for_lanes(count, [=](auto l) HWY_ATTR { l.put(kF(l.floats(a)), out); });
}

template <auto kF>
HWY_FLATTEN void binary(int64_t count, void* out, const void* a, const void* b,
                        const void*) {
  for_lanes(count,
            [=](auto l) HWY_ATTR { l.put(kF(l.floats(a), l.floats(b)), out); });
}

HWY_FLATTEN void mul_add(int64_t count, void* out, const void* a, const void* b,
                         const void* c) {
  for_lanes(count, [=](auto l) HWY_ATTR {
    l.put(hn::Add(hn::Mul(l.floats(a), l.floats(b)), l.floats(c)), out);
  });
}

HWY_FLATTEN void lerp(int64_t count, void* out, const void* a, const void* b,
                      const void* c) {
  for_lanes(count, [=](auto l) HWY_ATTR {
    const Vec start = l.floats(a);
    const Vec end = l.floats(b);
    const Vec weight = l.floats(c);
    const Mask near_start = hn::Lt(hn::Abs(weight), splat(0.5F));
    const Vec share =
        hn::IfThenElse(near_start, weight, hn::Sub(weight, splat(1)));
    l.put(hn::Add(hn::IfThenElse(near_start, start, end),
                  hn::Mul(share, hn::Sub(end, start))),
          out);
  });
}

HWY_FLATTEN void where(int64_t count, void* out, const void* a, const void* b,
                       const void* c) {
  for_lanes(count, [=](auto l) HWY_ATTR {
    l.put(hn::IfThenElse(l.bools(a), l.floats(b), l.floats(c)), out);
  });
}

HWY_FLATTEN void from_bool(int64_t count, void* out, const void* a, const void*,
                           const void*) {
  for_lanes(count, [=](auto l) HWY_ATTR {
    l.put(hn::IfThenElseZero(l.bools(a), splat(1)), out);
  });
}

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

// to_normal() of random_bits.h. Only the hashing is left to scalar code.
HWY_FLATTEN void normal(int64_t count, void* out, const void* keys,
                        const void* counters, const void*) {
  for_lanes(count, [=](auto l) HWY_ATTR {
    float radii[kLanes] = {};
    float turns[kLanes] = {};
    for (int64_t i = 0; i < l.count; ++i) {
      const uint64_t bits =
          random_bits(static_cast<const uint64_t*>(keys)[l.at + i],
                      static_cast<const uint64_t*>(counters)[l.at + i]);
      radii[i] =
          static_cast<float>(static_cast<int64_t>(bits >> 32) + 1) * 0x1p-32F;
      turns[i] = static_cast<float>(static_cast<int64_t>(bits & 0xffffffff)) *
                 0x1p-32F;
    }
    const Vec radius =
        sqrt(abs(mul(splat(2), hn::Log(kFloats, hn::LoadU(kFloats, radii)))));
    l.put(mul(radius, hn::Cos(kFloats, mul(splat(2 * std::numbers::pi_v<float>),
                                           hn::LoadU(kFloats, turns)))),
          out);
  });
}

BlockFn find_op(Op op, DType first) {
  switch (op) {
    case Op::kCopy:
      return first == DType::kBool ? from_bool : nullptr;
    case Op::kNeg:
      return unary<neg>;
    case Op::kAbs:
      return unary<abs>;
    case Op::kSign:
      return unary<sign>;
    case Op::kRelu:
      return unary<relu>;
    case Op::kExp:
      return unary<exp>;
    case Op::kLog:
      return unary<log>;
    case Op::kLog1p:
      return unary<log1p>;
    case Op::kSqrt:
      return unary<sqrt>;
    case Op::kSin:
      return unary<sin>;
    case Op::kCos:
      return unary<cos>;
    case Op::kTanh:
      return unary<tanh>;
    case Op::kSigmoid:
      return unary<sigmoid>;
    case Op::kErf:
      return unary<erf>;
    case Op::kLerp:
      return lerp;
    case Op::kAdd:
      return binary<add>;
    case Op::kSub:
      return binary<sub>;
    case Op::kMul:
      return binary<mul>;
    case Op::kDiv:
      return binary<div>;
    case Op::kMaximum:
      return binary<maximum>;
    case Op::kMinimum:
      return binary<minimum>;
    case Op::kEq:
      return binary<eq>;
    case Op::kNe:
      return binary<ne>;
    case Op::kLt:
      return binary<lt>;
    case Op::kLe:
      return binary<le>;
    case Op::kNormal:
      return normal;
    case Op::kWhere:
      return where;
    default:
      return nullptr;
  }
}

BlockFn find_mul_add() { return mul_add; }

}  // namespace
}  // namespace HWY_NAMESPACE
}  // namespace tandem::internal::cpu
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem::internal::cpu {

HWY_EXPORT(find_op);
HWY_EXPORT(find_mul_add);

BlockFn find_simd_op(Op op, DType first) {
  return HWY_DYNAMIC_DISPATCH(find_op)(op, first);
}

BlockFn find_simd_mul_add() { return HWY_DYNAMIC_DISPATCH(find_mul_add)(); }

}  // namespace tandem::internal::cpu
#endif
