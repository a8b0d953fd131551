// The operators as methods, and the sums that scale an operand.
#include "autograd/ops/common.h"
#include "autograd/ops/in_place.h"
#include "tensor/ops/ops.h"

namespace tandem {
namespace {

// The type of the sum of these, to which a scaled operand is converted first.
DType common_type(const char* op, std::initializer_list<TensorOrScalar> terms) {
  internal::RecycledVector<internal::Operand> operands;
  for (const TensorOrScalar& term : terms) {
    operands.push_back(internal::to_operand(op, term));
  }
  return compute_dtype(Op::kAdd, operands);
}

// x * factor. No value is a special case, so each runs the same plan. A half
// type is widened, since the product may overflow where the sum does not.
Tensor times(const Tensor& x, Scalar factor, DType dtype) {
  const bool is_logical = dtype == DType::kBool && !is_floating(factor.dtype());
  return x.to(widened(dtype)) * (is_logical ? factor.to<bool>() : factor);
}

// `other` times the options' alpha.
TensorOrScalar scaled(const char* op, const Tensor& x,
                      const TensorOrScalar& other, const AddOptions& options) {
  if (!options.alpha) {
    return other;
  }
  if (other.is_tensor()) {
    return times(other.tensor(), *options.alpha, common_type(op, {x, other}));
  }
  const Scalar number = other.scalar(), alpha = *options.alpha;
  if (is_floating(number.dtype()) || is_floating(alpha.dtype())) {
    return number.to<double>() * alpha.to<double>();
  }
  // It wraps, as tensors do.
  return number.to<uint64_t>() * alpha.to<uint64_t>();
}

Tensor scaled(const char* op, const Tensor& x, const Tensor& a, const Tensor& b,
              const AddcOptions& options) {
  return times(a, options.value, common_type(op, {x, a, b}));
}

Tensor scaled_quotient(const char* op, const Tensor& x, const Tensor& a,
                       const Tensor& b, const AddcOptions& options) {
  if (!is_floating(common_type(op, {a, b}))) {
    fail(op, ": cannot divide ", a.dtype(), " by ", b.dtype(),
         "; convert one to a floating-point type");
  }
  return scaled(op, x, a, b, options) / b;
}

// Rounds a `sum` of `terms` that times() has widened.
Tensor as_sum_of(std::initializer_list<TensorOrScalar> terms,
                 const Tensor& sum) {
  const DType dtype = common_type("add", terms);
  return is_half(dtype) ? sum.to(dtype) : sum;
}

}  // namespace

Tensor Tensor::add(const TensorOrScalar& other, AddOptions options) const {
  return as_sum_of({*this, other},
                   *this + scaled("add", *this, other, options));
}
Tensor Tensor::sub(const TensorOrScalar& other, AddOptions options) const {
  return as_sum_of({*this, other},
                   *this - scaled("sub", *this, other, options));
}
Tensor Tensor::mul(const TensorOrScalar& other) const { return *this * other; }
Tensor Tensor::div(const TensorOrScalar& other) const { return *this / other; }
Tensor Tensor::remainder(const TensorOrScalar& other) const {
  return *this % other;
}
Tensor Tensor::eq(const TensorOrScalar& other) const { return *this == other; }
Tensor Tensor::ne(const TensorOrScalar& other) const { return *this != other; }
Tensor Tensor::lt(const TensorOrScalar& other) const { return *this < other; }
Tensor Tensor::le(const TensorOrScalar& other) const { return *this <= other; }
Tensor Tensor::gt(const TensorOrScalar& other) const { return *this > other; }
Tensor Tensor::ge(const TensorOrScalar& other) const { return *this >= other; }

Tensor Tensor::addcmul(const Tensor& a, const Tensor& b,
                       AddcOptions options) const {
  return as_sum_of({*this, a, b},
                   *this + scaled("addcmul", *this, a, b, options) * b);
}
Tensor Tensor::addcdiv(const Tensor& a, const Tensor& b,
                       AddcOptions options) const {
  return as_sum_of({*this, a, b},
                   *this + scaled_quotient("addcdiv", *this, a, b, options));
}

Tensor Tensor::add_(const TensorOrScalar& other, AddOptions options) const {
  return internal::update("add_", Op::kAdd, *this,
                          scaled("add_", *this, other, options));
}
Tensor Tensor::sub_(const TensorOrScalar& other, AddOptions options) const {
  return internal::update("sub_", Op::kSub, *this,
                          scaled("sub_", *this, other, options));
}
Tensor Tensor::addcmul_(const Tensor& a, const Tensor& b,
                        AddcOptions options) const {
  return add_(scaled("addcmul_", *this, a, b, options) * b);
}
Tensor Tensor::addcdiv_(const Tensor& a, const Tensor& b,
                        AddcOptions options) const {
  return add_(scaled_quotient("addcdiv_", *this, a, b, options));
}

}  // namespace tandem
