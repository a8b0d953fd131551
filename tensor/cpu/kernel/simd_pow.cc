// The float32 power, as 2^(y log2 |x|). It works in double, since the product
// magnifies the error of the logarithm up to 150 times.
#include <bit>
#include <limits>
#include <numbers>

#include "tensor/cpu/kernel/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/kernel/simd_pow.cc"
// clang-format off
#include "hwy/foreach_target.h"  // Must come before highway.h.
#include "hwy/highway.h"
#include "tensor/cpu/kernel/simd_map-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tandem::internal::cpu::HWY_NAMESPACE {
namespace {

using Doubles = hn::ScalableTag<double>;
using Words = hn::RebindToUnsigned<Doubles>;
using Floats = hn::Rebind<float, Doubles>;
using Vec = hn::Vec<Doubles>;
using Mask = hn::Mask<Doubles>;

constexpr Doubles kDoubles;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

HWY_INLINE Vec splat(double value) { return hn::Set(kDoubles, value); }

// Coefficients are in ascending order of degree.
template <size_t kCount>
Vec polynomial(Vec x, const double (&coefficients)[kCount]) {
  Vec sum = splat(coefficients[kCount - 1]);
#pragma GCC unroll 10
  for (size_t i = kCount - 1; i > 0; --i) {
    sum = hn::MulAdd(sum, x, splat(coefficients[i - 1]));
  }
  return sum;
}

// x must be positive and finite. Writes x as 2^e m with m between 0.71 and
// 1.42, and uses ln m = 2 atanh((m - 1) / (m + 1)).
Vec log2(Vec x) {
  constexpr auto kOne = std::bit_cast<uint64_t>(1.0);
  constexpr auto kLeast = std::bit_cast<uint64_t>(std::numbers::sqrt2 / 2);
  const auto bits = hn::BitCast(Words(), x);
  const auto biased =
      hn::ShiftRight<52>(hn::Add(bits, hn::Set(Words(), kOne - kLeast)));
  const Vec e = hn::Sub(hn::Or(hn::BitCast(kDoubles, biased), splat(0x1p52)),
                        splat(0x1p52 + 1023));
  const Vec m =
      hn::BitCast(kDoubles, hn::Sub(hn::Add(bits, hn::Set(Words(), kOne)),
                                    hn::ShiftLeft<52>(biased)));
  const Vec s = hn::Div(hn::Sub(m, splat(1)), hn::Add(m, splat(1)));
  const Vec series = polynomial(
      hn::Mul(s, s), {1, 1. / 3, 1. / 5, 1. / 7, 1. / 9, 1. / 11, 1. / 13});
  return hn::MulAdd(hn::Mul(s, splat(2 * std::numbers::log2e)), series, e);
}

// Accurate only to float32's precision and range. Does not handle NaN.
Vec exp2(Vec x) {
  // Adding this rounds to n, and leaves the exponent of 2^n in the low bits.
  const Vec shifter = splat(0x1.8p52 + 1023);
  const Vec bounded = hn::Clamp(x, splat(-200), splat(200));
  const Vec shifted = hn::Add(bounded, shifter);
  const Vec r = hn::Mul(hn::Sub(bounded, hn::Sub(shifted, shifter)),
                        splat(std::numbers::ln2));
  const Vec series =
      polynomial(r, {1, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720,
                     1. / 5040, 1. / 40320, 1. / 362880});
  return hn::Mul(
      series,
      hn::BitCast(kDoubles, hn::ShiftLeft<52>(hn::BitCast(Words(), shifted))));
}

Mask is_whole(Vec x) { return hn::Eq(hn::Floor(x), x); }

// Also handles IEEE 754's special cases: x <= 0, or x or y not finite.
Vec any_power(Vec x, Vec y) {
  const Vec size = hn::Abs(x);
  const Mask finite = hn::Lt(size, splat(kInfinity));
  const Vec logarithm =
      hn::IfThenElse(hn::Eq(x, splat(0)), splat(-kInfinity),
                     hn::IfThenElse(finite, log2(size), size));
  const Vec product =
      hn::IfThenZeroElse(hn::Or(hn::Eq(y, splat(0)), hn::Eq(size, splat(1))),
                         hn::Mul(y, logarithm));
  const Mask whole = is_whole(y);
  const Mask odd = hn::AndNot(is_whole(hn::Mul(y, splat(0.5))), whole);
  const Mask complex = hn::AndNot(whole, hn::And(finite, hn::Lt(x, splat(0))));
  return hn::IfThenElse(
      hn::Or(complex, hn::IsNaN(product)), hn::NaN(kDoubles),
      hn::CopySignToAbs(exp2(product), hn::IfThenElseZero(odd, x)));
}

hn::Vec<Floats> power(hn::Vec<Floats> base, hn::Vec<Floats> exponent) {
  const Vec x = hn::PromoteTo(kDoubles, base);
  const Vec y = hn::PromoteTo(kDoubles, exponent);
  const Mask ordinary = hn::And(
      hn::Gt(x, splat(0)), hn::Lt(hn::Add(x, hn::Abs(y)), splat(kInfinity)));
  return hn::DemoteTo(Floats(), hn::AllTrue(kDoubles, ordinary)
                                    ? exp2(hn::Mul(y, log2(x)))
                                    : any_power(x, y));
}

BlockFn find_pow() {
  return Map<Doubles, float(float, float)>::block<power, 1>;
}

}  // namespace
}  // namespace tandem::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem::internal::cpu {

HWY_EXPORT(find_pow);

BlockFn find_simd_pow() { return HWY_DYNAMIC_DISPATCH(find_pow)(); }

}  // namespace tandem::internal::cpu
#endif
