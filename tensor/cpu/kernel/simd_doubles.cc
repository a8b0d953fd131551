// Vectorizes float64's arithmetic, comparisons and conversions.
#include "tensor/cpu/kernel/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/kernel/simd_doubles.cc"
// clang-format off
#include "hwy/foreach_target.h"  // Must come before highway.h.
#include "hwy/highway.h"
#include "tensor/cpu/kernel/simd_map-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tandem::internal::cpu::HWY_NAMESPACE {
namespace {

using Doubles = hn::ScalableTag<double>;
using Vec = hn::Vec<Doubles>;
using Mask = hn::Mask<Doubles>;

HWY_INLINE Vec splat(double value) { return hn::Set(Doubles(), value); }

#include "tensor/cpu/kernel/arithmetic-inl.h"

Vec from_float(hn::Vec<hn::Rebind<float, Doubles>> x) {
  return hn::PromoteTo(Doubles(), x);
}

BlockFn find_double_op(Op op, DType first) {
  if (op == Op::kCopy && first != DType::kBool) {
    return first == DType::kFloat32
               ? Map<Doubles, double(float)>::block<from_float>
               : nullptr;
  }
  switch (op) {
#undef TANDEM_CASE
#define TANDEM_CASE(name, formula, types) \
  case Op::name:                          \
    return Map<Doubles, types>::block<formula>;
    TANDEM_ARITHMETIC(TANDEM_CASE, double)
    default:
      return nullptr;
  }
}

}  // namespace
}  // namespace tandem::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem::internal::cpu {

HWY_EXPORT(find_double_op);

BlockFn find_simd_double_op(Op op, DType first) {
  return HWY_DYNAMIC_DISPATCH(find_double_op)(op, first);
}

}  // namespace tandem::internal::cpu
#endif
