// The pointwise methods and operators. Most are one primitive each.
#include <cmath>
#include <utility>

#include "autograd/ops/common.h"

namespace tandem {

using internal::pointwise;

namespace {

// The exponents that PyTorch also takes as special cases, or else undefined.
Tensor simple_power(const Tensor& x, double exponent) {
  return exponent == 2      ? x.square()
         : exponent == 3    ? pointwise(Op::kCube, {x})
         : exponent == 1    ? x.clone()
         : exponent == 0.5  ? x.sqrt()
         : exponent == -0.5 ? x.rsqrt()
         : exponent == -1   ? 1 / x
         : exponent == -2   ? (1 / x).square()
                            : Tensor();
}

// For the ops on autocast's float32 list.
Tensor unary(OpName name, Op op, const Tensor& x) {
  return pointwise(op, {autocast_operand(name, x)});
}

bool is_real(const char* op, const Tensor& x) {
  return is_floating(array_of(x, op).dtype());
}

// Integers become float32, since the default type may be too narrow for them.
Tensor magnitude(const char* op, const Tensor& x) {
  return (is_real(op, x) ? x.detach() : x.to(DType::kFloat32)).abs();
}

// As in PyTorch, a // b and a number's remainder have a history, so that a
// backward pass through them is an error and not a missing term.
Tensor without_derivative(Op op, const TensorOrScalar& a,
                          const TensorOrScalar& b, const Tensor& result) {
  internal::Edges edges;
  for (const TensorOrScalar& operand : {a, b}) {
    if (operand.is_tensor()) {
      edges.push_back(track(operand.tensor()));
    }
  }
  return attach_function(
      info(op).name, std::move(edges), result,
      [](const FunctionContext& context) -> TensorList {
        const auto op = static_cast<Op>(context.constant(0));
        fail(info(op).name, ": there is no derivative",
             op == Op::kRemainder ? " if the dividend is a number" : "",
             "; detach() the operands");
      },
      static_cast<int>(op));
}

// `op` is kFloorDivide or kRemainder.
Tensor divide_whole(Op op, const TensorOrScalar& a, const TensorOrScalar& b) {
  Tensor result = pointwise(op, {a, b});
  const DType dtype = result.dtype();
  if (is_floating(dtype)) {
    return op == Op::kRemainder && a.is_tensor()
               ? result
               : without_derivative(op, a, b, result);
  }
  if (b.is_tensor()) {
    check_all("integer division: the divisor is zero",
              b.tensor().to(dtype) != 0);
  } else if (internal::visit_dtype(dtype, [&](auto zero) {
               return b.scalar().to<decltype(zero)>() == zero;
             })) {
    internal::fail_as<DataError>("integer division: the divisor is zero");
  }
  return result;
}

}  // namespace

Tensor Tensor::abs() const { return pointwise(Op::kAbs, {*this}); }
Tensor Tensor::cos() const { return pointwise(Op::kCos, {*this}); }
Tensor Tensor::erf() const { return pointwise(Op::kErf, {*this}); }
Tensor Tensor::exp() const { return unary("exp", Op::kExp, *this); }
Tensor Tensor::log() const { return unary("log", Op::kLog, *this); }
Tensor Tensor::log1p() const { return unary("log1p", Op::kLog1p, *this); }
Tensor Tensor::neg() const { return pointwise(Op::kNeg, {*this}); }
Tensor Tensor::relu() const { return pointwise(Op::kRelu, {*this}); }
Tensor Tensor::sigmoid() const { return pointwise(Op::kSigmoid, {*this}); }
Tensor Tensor::sign() const { return pointwise(Op::kSign, {*this}); }
Tensor Tensor::sin() const { return pointwise(Op::kSin, {*this}); }
Tensor Tensor::sqrt() const { return pointwise(Op::kSqrt, {*this}); }
Tensor Tensor::tanh() const { return pointwise(Op::kTanh, {*this}); }
Tensor Tensor::expm1() const { return unary("expm1", Op::kExpm1, *this); }
Tensor Tensor::log2() const { return unary("log2", Op::kLog2, *this); }
Tensor Tensor::tan() const { return unary("tan", Op::kTan, *this); }
Tensor Tensor::rsqrt() const {
  return in_float32("rsqrt", *this,
                    [](const Tensor& x) { return 1 / x.sqrt(); });
}
Tensor Tensor::reciprocal() const { return 1 / *this; }

Tensor Tensor::atanh() const {
  return in_float32("atanh", *this, [](const Tensor& given) {
    const Tensor x = given * 1.0;
    return (x.log1p() - (-x).log1p()) * 0.5;
  });
}

Tensor Tensor::floor() const {
  return is_real("floor", *this) ? pointwise(Op::kFloor, {*this}) : clone();
}
Tensor Tensor::round() const {
  return is_real("round", *this) ? pointwise(Op::kRound, {*this}) : clone();
}
Tensor Tensor::ceil() const {
  return is_real("ceil", *this) ? -neg().floor() : clone();
}

Tensor Tensor::isnan() const { return ne(*this); }
Tensor Tensor::isinf() const { return magnitude("isinf", *this) == INFINITY; }
Tensor Tensor::isfinite() const {
  return magnitude("isfinite", *this) < INFINITY;
}

Tensor Tensor::square() const {
  const Tensor x = autocast_operand("square", *this);
  return defined() && dtype() == DType::kBool ? to(DType::kInt64) : x * x;
}

Tensor Tensor::pow(const TensorOrScalar& exponent) const {
  if (exponent.is_tensor()) {
    return pointwise(Op::kPow, {autocast_operand("pow", *this),
                                autocast_operand("pow", exponent.tensor())});
  }
  // To look at a saved scalar for a shortcut would stop a splice.
  const bool is_saved = internal::ScalarTag::get(exponent.scalar()) >= 0;
  return in_float32("pow", *this, [&](const Tensor& x) {
    const Tensor power = is_real("pow", x) && !is_saved
                             ? simple_power(x, exponent.scalar().to<double>())
                             : Tensor();
    return power.defined() ? power : pointwise(Op::kPow, {x, exponent});
  });
}

Tensor internal::power_of(Scalar base, const Tensor& exponent) {
  return pointwise(Op::kPow, {base, autocast_operand("pow", exponent)});
}

Tensor Tensor::lerp(const Tensor& end, const TensorOrScalar& weight) const {
  return pointwise(Op::kLerp, {*this, end, weight});
}

Tensor operator-(const Tensor& x) { return x.neg(); }

Tensor operator+(const TensorOrScalar& a, const TensorOrScalar& b) {
  return pointwise(Op::kAdd, {a, b});
}

Tensor operator-(const TensorOrScalar& a, const TensorOrScalar& b) {
  return pointwise(Op::kSub, {a, b});
}

Tensor operator*(const TensorOrScalar& a, const TensorOrScalar& b) {
  return pointwise(Op::kMul, {a, b});
}

Tensor operator/(const TensorOrScalar& a, const TensorOrScalar& b) {
  if (!a.is_tensor() && b.is_tensor()) {
    return pointwise(Op::kDiv, {a, autocast_operand("reciprocal", b.tensor())});
  }
  return pointwise(Op::kDiv, {a, b});
}

Tensor operator==(const TensorOrScalar& a, const TensorOrScalar& b) {
  return pointwise(Op::kEq, {a, b});
}

Tensor operator!=(const TensorOrScalar& a, const TensorOrScalar& b) {
  return pointwise(Op::kNe, {a, b});
}

Tensor operator<(const TensorOrScalar& a, const TensorOrScalar& b) {
  return pointwise(Op::kLt, {a, b});
}

Tensor operator<=(const TensorOrScalar& a, const TensorOrScalar& b) {
  return pointwise(Op::kLe, {a, b});
}

Tensor operator>(const TensorOrScalar& a, const TensorOrScalar& b) {
  return pointwise(Op::kLt, {b, a});
}

Tensor operator>=(const TensorOrScalar& a, const TensorOrScalar& b) {
  return pointwise(Op::kLe, {b, a});
}

Tensor operator%(const TensorOrScalar& a, const TensorOrScalar& b) {
  return divide_whole(Op::kRemainder, a, b);
}

Tensor Tensor::floor_divide(const TensorOrScalar& other) const {
  return divide_whole(Op::kFloorDivide, *this, other);
}

Tensor atan2(const Tensor& y, const Tensor& x) {
  return pointwise(Op::kAtan2, {y, x});
}

Tensor maximum(const TensorOrScalar& a, const TensorOrScalar& b) {
  return pointwise(Op::kMaximum, {a, b});
}

Tensor minimum(const TensorOrScalar& a, const TensorOrScalar& b) {
  return pointwise(Op::kMinimum, {a, b});
}

Tensor where(const Tensor& condition, const TensorOrScalar& a,
             const TensorOrScalar& b) {
  const bool bytes = condition.defined() && condition.dtype() == DType::kUInt8;
  return pointwise(Op::kWhere,
                   {bytes ? condition.to(DType::kBool) : condition, a, b});
}

}  // namespace tandem
