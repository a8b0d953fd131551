// Vectorizes the int64, uint8 and bool ops and the conversions that are common
// in models.
#include "tensor/cpu/kernel/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/kernel/simd_integers.cc"
// clang-format off
#include "hwy/foreach_target.h"  // Must come before highway.h.
#include "hwy/highway.h"
#include "tensor/cpu/kernel/simd_map-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tandem::internal::cpu::HWY_NAMESPACE {
namespace {

using Longs = hn::ScalableTag<int64_t>;
using Floats = hn::ScalableTag<float>;
using Bytes = hn::ScalableTag<uint8_t>;
using Vec = hn::Vec<Longs>;
using Mask = hn::Mask<Longs>;
using Flags = hn::Vec<Bytes>;  // Each is 0 or 1.

Vec add(Vec a, Vec b) { return hn::Add(a, b); }
Vec sub(Vec a, Vec b) { return hn::Sub(a, b); }
Mask eq(Vec a, Vec b) { return hn::Eq(a, b); }
Mask ne(Vec a, Vec b) { return hn::Ne(a, b); }
Mask lt(Vec a, Vec b) { return hn::Lt(a, b); }
Mask le(Vec a, Vec b) { return hn::Le(a, b); }

Flags both(Flags a, Flags b) { return hn::And(a, b); }
Flags either(Flags a, Flags b) { return hn::Or(a, b); }
Flags differ(Flags a, Flags b) { return hn::Xor(a, b); }
Flags agree(Flags a, Flags b) {
  return hn::Xor(differ(a, b), hn::Set(Bytes(), 1));
}

Vec count(Mask x) { return hn::IfThenElseZero(x, hn::Set(Longs(), 1)); }
hn::Vec<Floats> widen(hn::Vec<hn::Rebind<uint8_t, Floats>> x) {
  return hn::ConvertTo(Floats(),
                       hn::PromoteTo(hn::RebindToSigned<Floats>(), x));
}

BlockFn find_int64_op(Op op) {
  using Binary = Map<Longs, int64_t(int64_t, int64_t)>;
  using Comparison = Map<Longs, bool(int64_t, int64_t)>;
  switch (op) {
    case Op::kAdd:
      return Binary::block<add>;
    case Op::kSub:
      return Binary::block<sub>;
    case Op::kEq:
      return Comparison::block<eq>;
    case Op::kNe:
      return Comparison::block<ne>;
    case Op::kLt:
      return Comparison::block<lt>;
    case Op::kLe:
      return Comparison::block<le>;
    default:
      return nullptr;
  }
}

BlockFn find_bool_op(Op op) {
  using Logic = Map<Bytes, uint8_t(uint8_t, uint8_t)>;
  switch (op) {
    case Op::kMul:
    case Op::kMinimum:
      return Logic::block<both, 1>;
    case Op::kAdd:
    case Op::kMaximum:
      return Logic::block<either, 1>;
    case Op::kNe:
      return Logic::block<differ, 1>;
    case Op::kEq:
      return Logic::block<agree, 1>;
    default:
      return nullptr;
  }
}

BlockFn find_integer_op(Op op, DType dtype, DType first) {
  if (op != Op::kCopy) {
    return dtype == DType::kInt64  ? find_int64_op(op)
           : dtype == DType::kBool ? find_bool_op(op)
                                   : nullptr;
  }
  if (first == DType::kBool && dtype == DType::kInt64) {
    return Map<Longs, int64_t(bool)>::block<count>;
  }
  if (first == DType::kUInt8 && dtype == DType::kFloat32) {
    return Map<Floats, float(uint8_t)>::block<widen>;
  }
  return nullptr;
}

}  // namespace
}  // namespace tandem::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem::internal::cpu {

HWY_EXPORT(find_integer_op);

BlockFn find_simd_exact_op(Op op, DType dtype, DType first) {
  return HWY_DYNAMIC_DISPATCH(find_integer_op)(op, dtype, first);
}

}  // namespace tandem::internal::cpu
#endif
