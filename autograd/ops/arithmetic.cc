// The operators as methods, and the sums that scale an operand.
#include "autograd/ops.h"

namespace tandem {
namespace {

// It never looks at alpha's value, so each one runs the same plan.
TensorOrScalar scaled(const TensorOrScalar& x, const AddOptions& options) {
  if (!options.alpha) {
    return x;
  }
  if (x.is_tensor()) {
    return x.tensor() * *options.alpha;
  }
  const Scalar number = x.scalar(), alpha = *options.alpha;
  if (internal::is_floating(number.dtype()) ||
      internal::is_floating(alpha.dtype())) {
    return number.to<double>() * alpha.to<double>();
  }
  return number.to<uint64_t>() *
         alpha.to<uint64_t>();  // It wraps, as tensors do.
}

}  // namespace

Tensor Tensor::add(const TensorOrScalar& other, AddOptions options) const {
  return *this + scaled(other, options);
}
Tensor Tensor::sub(const TensorOrScalar& other, AddOptions options) const {
  return *this - scaled(other, options);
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
  return *this + a * options.value * b;
}
Tensor Tensor::addcdiv(const Tensor& a, const Tensor& b,
                       AddcOptions options) const {
  return *this + a * options.value / b;
}

Tensor Tensor::add_(const TensorOrScalar& other, AddOptions options) const {
  return add_(scaled(other, options));
}
Tensor Tensor::sub_(const TensorOrScalar& other, AddOptions options) const {
  return sub_(scaled(other, options));
}
Tensor Tensor::addcmul_(const Tensor& a, const Tensor& b,
                        AddcOptions options) const {
  return add_(a * options.value * b);
}
Tensor Tensor::addcdiv_(const Tensor& a, const Tensor& b,
                        AddcOptions options) const {
  return add_(a * options.value / b);
}

}  // namespace tandem
