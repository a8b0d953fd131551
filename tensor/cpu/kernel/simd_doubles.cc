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

Vec add(Vec a, Vec b) { return hn::Add(a, b); }
Vec sub(Vec a, Vec b) { return hn::Sub(a, b); }
Vec mul(Vec a, Vec b) { return hn::Mul(a, b); }
Vec quotient(Vec a, Vec b) { return hn::Div(a, b); }
Vec neg(Vec x) { return hn::Neg(x); }
Vec abs(Vec x) { return hn::Abs(x); }
Vec sqrt(Vec x) { return hn::Sqrt(x); }
Vec cube(Vec x) { return hn::Mul(hn::Mul(x, x), x); }
Mask eq(Vec a, Vec b) { return hn::Eq(a, b); }
Mask ne(Vec a, Vec b) { return hn::Not(hn::Eq(a, b)); }
Mask lt(Vec a, Vec b) { return hn::Lt(a, b); }
Mask le(Vec a, Vec b) { return hn::Le(a, b); }
Vec where(Mask condition, Vec a, Vec b) {
  return hn::IfThenElse(condition, a, b);
}
Vec splat(double value) { return hn::Set(Doubles(), value); }
Vec from_bool(Mask x) { return hn::IfThenElseZero(x, splat(1)); }
Vec relu(Vec x) { return hn::IfThenZeroElse(le(x, splat(0)), x); }
Vec sign(Vec x) {
  return hn::Sub(from_bool(lt(splat(0), x)), from_bool(lt(x, splat(0))));
}
Vec maximum(Vec a, Vec b) {
  return where(hn::Or(lt(b, a), hn::IsNaN(a)), a, b);
}
Vec minimum(Vec a, Vec b) {
  return where(hn::Or(lt(a, b), hn::IsNaN(a)), a, b);
}

Vec lerp(Vec start, Vec end, Vec weight) {
  const Mask near_start = lt(abs(weight), splat(0.5));
  const Vec share = where(near_start, weight, sub(weight, splat(1)));
  return add(where(near_start, start, end), mul(share, sub(end, start)));
}

Vec from_float(hn::Vec<hn::Rebind<float, Doubles>> x) {
  return hn::PromoteTo(Doubles(), x);
}

BlockFn find_double_op(Op op, DType first) {
  using Unary = Map<Doubles, double(double)>;
  using Binary = Map<Doubles, double(double, double)>;
  using Comparison = Map<Doubles, bool(double, double)>;
  // clang-format off
  switch (op) {
    case Op::kAdd:     return Binary::block<add>;
    case Op::kSub:     return Binary::block<sub>;
    case Op::kMul:     return Binary::block<mul>;
    case Op::kDiv:     return Binary::block<quotient>;
    case Op::kMaximum: return Binary::block<maximum>;
    case Op::kMinimum: return Binary::block<minimum>;
    case Op::kNeg:     return Unary::block<neg>;
    case Op::kAbs:     return Unary::block<abs>;
    case Op::kSign:    return Unary::block<sign>;
    case Op::kRelu:    return Unary::block<relu>;
    case Op::kSqrt:    return Unary::block<sqrt>;
    case Op::kCube:    return Unary::block<cube>;
    case Op::kEq:      return Comparison::block<eq>;
    case Op::kNe:      return Comparison::block<ne>;
    case Op::kLt:      return Comparison::block<lt>;
    case Op::kLe:      return Comparison::block<le>;
    case Op::kWhere:   return Map<Doubles, double(bool, double, double)>::block<where>;
    case Op::kLerp:    return Map<Doubles, double(double, double, double)>::block<lerp>;
    case Op::kCopy:
      return first == DType::kBool    ? Map<Doubles, double(bool)>::block<from_bool>
           : first == DType::kFloat32 ? Map<Doubles, double(float)>::block<from_float>
                                      : nullptr;
    default:           return nullptr;
  }
  // clang-format on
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
