// The pointwise methods and operators. Most are one primitive each.
#include "autograd/ops.h"
#include "autograd/ops/primitives.h"

namespace tandem {

using internal::Op;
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

}  // namespace

Tensor Tensor::abs() const { return pointwise(Op::kAbs, {*this}); }
Tensor Tensor::cos() const { return pointwise(Op::kCos, {*this}); }
Tensor Tensor::erf() const { return pointwise(Op::kErf, {*this}); }
Tensor Tensor::exp() const { return pointwise(Op::kExp, {*this}); }
Tensor Tensor::log() const { return pointwise(Op::kLog, {*this}); }
Tensor Tensor::log1p() const { return pointwise(Op::kLog1p, {*this}); }
Tensor Tensor::neg() const { return pointwise(Op::kNeg, {*this}); }
Tensor Tensor::relu() const { return pointwise(Op::kRelu, {*this}); }
Tensor Tensor::sigmoid() const { return pointwise(Op::kSigmoid, {*this}); }
Tensor Tensor::sign() const { return pointwise(Op::kSign, {*this}); }
Tensor Tensor::sin() const { return pointwise(Op::kSin, {*this}); }
Tensor Tensor::sqrt() const { return pointwise(Op::kSqrt, {*this}); }
Tensor Tensor::tanh() const { return pointwise(Op::kTanh, {*this}); }
Tensor Tensor::rsqrt() const { return 1 / sqrt(); }

Tensor Tensor::square() const {
  return defined() && dtype() == DType::kBool ? to(DType::kInt64)
                                              : *this * *this;
}

Tensor Tensor::pow(const TensorOrScalar& exponent) const {
  if (!exponent.is_tensor() && defined() &&
      (dtype() == DType::kFloat32 || dtype() == DType::kFloat64)) {
    if (Tensor power = simple_power(*this, exponent.scalar().to<double>());
        power.defined()) {
      return power;
    }
  }
  return pointwise(Op::kPow, {*this, exponent});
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
