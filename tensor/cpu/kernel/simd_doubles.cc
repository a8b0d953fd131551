// Vectorizes float64's arithmetic, and the two gates of recurrent layers.
#include "tensor/cpu/kernel/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/kernel/simd_doubles.cc"
// clang-format off
#include "hwy/foreach_target.h"  // Must come before highway.h.
#include "hwy/highway.h"
#include "hwy/contrib/math/math-inl.h"
#include "tensor/cpu/kernel/simd_map-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tandem::internal::cpu::HWY_NAMESPACE {
namespace {

using Doubles = hn::ScalableTag<double>;
using Vec = hn::Vec<Doubles>;

Vec add(Vec a, Vec b) { return hn::Add(a, b); }
Vec sub(Vec a, Vec b) { return hn::Sub(a, b); }
Vec mul(Vec a, Vec b) { return hn::Mul(a, b); }
Vec quotient(Vec a, Vec b) { return hn::Div(a, b); }
Vec neg(Vec x) { return hn::Neg(x); }

// Highway's functions do not pass a NaN on.
Vec tanh_of(Vec x) {
  return hn::IfThenElse(hn::IsNaN(x), x, hn::Tanh(Doubles(), x));
}

Vec sigmoid(Vec x) {
  const Vec one = hn::Set(Doubles(), 1);
  const Vec small = hn::Exp(Doubles(), hn::Neg(hn::Abs(x)));  // No overflow.
  const Vec top = hn::IfThenElse(hn::Lt(x, hn::Zero(Doubles())), small, one);
  return hn::IfThenElse(hn::IsNaN(x), x, hn::Div(top, hn::Add(one, small)));
}

BlockFn find_double_op(Op op) {
  using Unary = Map<Doubles, double(double)>;
  using Binary = Map<Doubles, double(double, double)>;
  switch (op) {
    case Op::kAdd:
      return Binary::block<add>;
    case Op::kSub:
      return Binary::block<sub>;
    case Op::kMul:
      return Binary::block<mul>;
    case Op::kDiv:
      return Binary::block<quotient>;
    case Op::kNeg:
      return Unary::block<neg>;
    case Op::kTanh:
      return Unary::block<tanh_of, 1>;
    case Op::kSigmoid:
      return Unary::block<sigmoid, 1>;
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

BlockFn find_simd_double_op(Op op) {
  return HWY_DYNAMIC_DISPATCH(find_double_op)(op);
}

}  // namespace tandem::internal::cpu
#endif
