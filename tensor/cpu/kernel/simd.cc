// The float32 ops that have a formula. Highway compiles this file once for each
// instruction set.
#include "tensor/cpu/kernel/simd.h"

#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/kernel/simd.cc"
// clang-format off
#include "hwy/foreach_target.h"  // Must come before highway.h.
#include "hwy/highway.h"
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

HWY_INLINE Vec splat(float value) { return hn::Set(kFloats, value); }

HWY_INLINE Vec low_bits_to_exponent(Vec x) {
  return hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(Words(), x)));
}

#include "tensor/cpu/kernel/float_formulas-inl.h"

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
