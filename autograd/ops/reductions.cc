#include <cmath>

#include "autograd/factories.h"
#include "autograd/ops.h"
#include "autograd/ops/primitives.h"
#include "autograd/tape/tensor_impl.h"
#include "tensor/fail.h"

namespace tandem {
namespace {

using internal::check_floating;
using internal::fail;
using internal::Op;

// The dimensions that a reduction runs over.
struct Reduced {
  Reduced(const char* op, const Tensor& input, const Dims& dims) {
    const Shape& shape = internal::array_of(input, op).shape();
    unsigned chosen = dims.empty() ? ~0U : 0;
    for (int64_t dim : dims) {
      const unsigned bit = 1U << internal::wrap_dim(op, dim, shape);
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

void check_not_empty(const char* op, const Tensor& input, const Reduced& over) {
  if (over.count == 0) {
    fail(op,
         ": there is no maximum or minimum over an empty dimension of shape ",
         input.shape());
  }
}

}  // namespace

Tensor Tensor::sum() const { return sum(Dims()); }
Tensor Tensor::mean() const { return mean(Dims()); }
Tensor Tensor::amax() const { return amax(Dims()); }

Tensor Tensor::sum(const Dims& dims, bool keepdim) const {
  return Reduced("sum", *this, dims).apply(Op::kSum, *this, keepdim);
}

Tensor Tensor::mean(const Dims& dims, bool keepdim) const {
  const Reduced over("mean", *this, dims);
  check_floating("mean", *this);
  const Tensor total = over.apply(Op::kSum, *this, keepdim);
  // Dividing by zero would put NaNs in second derivatives as well.
  return over.count > 0 ? total / over.count : total + NAN;
}

Tensor Tensor::amax(const Dims& dims, bool keepdim) const {
  const Reduced over("amax", *this, dims);
  check_not_empty("amax", *this, over);
  return over.apply(Op::kMax, *this, keepdim);
}

// The first peak is the one with the largest negated index. A NaN is a peak.
Tensor Tensor::argmax(int64_t dim, bool keepdim) const {
  const Reduced over("argmax", *this, dim);
  check_not_empty("argmax", *this, over);
  const Tensor x = detach();
  Shape along = Shape::filled(over.kept.size(), 1);
  if (!along.empty()) {
    along[internal::wrap_dim("argmax", dim, along)] = over.count;
  }
  const Tensor indices =
      arange(over.count, {.device = device()}).reshape(along);
  const Tensor peaks = (x == x.amax(dim, true)) + (x != x);
  return -where(peaks, -indices, -over.count).amax(dim, keepdim);
}

Tensor Tensor::log_softmax(int64_t dim) const {
  const Reduced over("log_softmax", *this, dim);
  check_floating("log_softmax", *this);
  if (over.count == 0) {
    return clone();
  }
  const Tensor shifted = *this - detach().amax(dim, true);
  return shifted - shifted.exp().sum(dim, true).log();
}

}  // namespace tandem
