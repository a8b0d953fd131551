// Vectors of floats to and from bfloat16. Highway includes this file once for
// each instruction set, which the unusual guard allows.
#if defined(TANDEM_HALVES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TANDEM_HALVES_INL_H
#undef TANDEM_HALVES_INL_H
#else
#define TANDEM_HALVES_INL_H
#endif

#include "tensor/cpu/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::internal::cpu::HWY_NAMESPACE {

inline constexpr hn::RebindToUnsigned<Floats> kBits;
inline constexpr hn::Rebind<uint16_t, Floats> kHalfBits;
inline constexpr hn::ScalableTag<uint16_t> kAllHalves;
using HalfBits = hn::Vec<hn::Rebind<uint16_t, Floats>>;

HWY_INLINE Vec from_bfloat16(HalfBits x) {
  return hn::BitCast(kFloats, hn::ShiftLeft<16>(hn::PromoteTo(kBits, x)));
}

// With AVX-512, the rest need its BF16 extension. They are in assembly so
// that Highway need not compile every file for one more instruction set. They
// take a subnormal number for zero.
#if HWY_TARGET == HWY_AVX3

HWY_INLINE HalfBits to_bfloat16(Vec x) {
  HalfBits rounded;
  asm("vcvtneps2bf16 %1, %0" : "=v"(rounded.raw) : "v"(x.raw));
  return rounded;
}

HWY_INLINE auto to_bfloat16(Vec lower, Vec upper) {
  hn::Vec<hn::ScalableTag<uint16_t>> rounded;
  asm("vcvtne2ps2bf16 %1, %2, %0"
      : "=v"(rounded.raw)
      : "v"(lower.raw), "v"(upper.raw));
  return rounded;
}

// Adds the products of both halves of the words `a` and `b` to `sum`.
HWY_INLINE Vec add_pair_products(Vec a, Vec b, Vec sum) {
  asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  return sum;
}

#else

HWY_INLINE HalfBits to_bfloat16(Vec x) {
  return hn::BitCast(kHalfBits,
                     hn::DemoteTo(hn::Rebind<hwy::bfloat16_t, Floats>(), x));
}

HWY_INLINE auto to_bfloat16(Vec lower, Vec upper) {
  return hn::Combine(kAllHalves, to_bfloat16(upper), to_bfloat16(lower));
}

HWY_INLINE Vec add_pair_products(Vec a, Vec b, Vec sum) {
  const auto lower = [](Vec x) HWY_ATTR {
    return hn::BitCast(kFloats, hn::ShiftLeft<16>(hn::BitCast(kBits, x)));
  };
  const Vec upper = hn::BitCast(kFloats, hn::Set(kBits, 0xffff0000));
  return hn::MulAdd(lower(a), lower(b),
                    hn::MulAdd(hn::And(a, upper), hn::And(b, upper), sum));
}

#endif

}  // namespace tandem::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
