// Sums, means, maxima and minima over any dimensions.
#include <cmath>

#include "autograd/ops/common.h"

namespace tandem {
namespace {

// The dimensions that a reduction runs over.
struct Reduced {
  Reduced(const char* op, const Tensor& input, const Dims& dims) {
    const Shape& shape = array_of(input, op).shape();
    unsigned chosen = dims.empty() ? ~0U : 0;
    for (int64_t dim : dims) {
      const unsigned bit = 1U << wrap_dim(op, dim, shape);
      if ((chosen & bit) != 0) {
        fail(op, ": dimensions ", dims, " name one of shape ", shape, " twice");
      }
      chosen |= bit;
    }
    for (size_t d = 0; d < shape.size(); ++d) {
      if ((chosen >> d & 1) != 0) {
        count *= shape[d];
        kept.push_back(1);
      } else {
        kept.push_back(shape[d]);
        dropped.push_back(shape[d]);
      }
    }
  }

  Tensor apply(Op op, const Tensor& input, bool keepdim) const {
    const Tensor result = internal::reduce(op, input, kept);
    return keepdim ? result : result.reshape(dropped);
  }

  Shape kept;     // The result's shape with keepdim,
  Shape dropped;  // and without.
  int64_t count = 1;
};

// Reverses the order of values, and undoes itself. For integers, negation would
// overflow.
Tensor mirrored(const char* op, const Tensor& x) {
  return is_floating(array_of(x, op).dtype()) ? -x : ~x;
}

// As in PyTorch, any() and all() of a uint8 tensor are uint8.
Tensor as_answer(const Tensor& flags, const Tensor& input) {
  return input.dtype() == DType::kUInt8 ? flags.to(DType::kUInt8) : flags;
}

}  // namespace

Tensor Tensor::sum(const Dims& dims, bool keepdim) const {
  return Reduced("sum", *this, dims)
      .apply(Op::kSum, autocast_operand("sum", *this), keepdim);
}

Tensor Tensor::mean(const Dims& dims, bool keepdim) const {
  const Reduced over("mean", *this, dims);
  check_floating("mean", *this);
  return in_float32("mean", *this, [&](const Tensor& x) {
    const Tensor total = over.apply(Op::kSum, x, keepdim);
    // Dividing by zero would put NaNs in second derivatives as well.
    return over.count > 0 ? total / over.count : total + NAN;
  });
}

Tensor Tensor::amax(const Dims& dims, bool keepdim) const {
  const Reduced over("amax", *this, dims);
  internal::check_has_extremum("amax", *this, over.count);
  return over.apply(Op::kMax, *this, keepdim);
}

Tensor Tensor::amin(const Dims& dims, bool keepdim) const {
  return mirrored("amin", mirrored("amin", *this).amax(dims, keepdim));
}

Tensor Tensor::any(const Dims& dims, bool keepdim) const {
  const Reduced over("any", *this, dims);
  return as_answer(over.apply(Op::kSum, *this != 0, keepdim) > 0, *this);
}

Tensor Tensor::all(const Dims& dims, bool keepdim) const {
  const Reduced over("all", *this, dims);
  return as_answer(over.apply(Op::kSum, *this == 0, keepdim) == 0, *this);
}

Tensor Tensor::max() const { return amax(); }
Tensor Tensor::min() const { return amin(); }
Tensor Tensor::max(const Tensor& other) const { return maximum(*this, other); }
Tensor Tensor::min(const Tensor& other) const { return minimum(*this, other); }

}  // namespace tandem
