// Where a view lies in its base, and the linear maps between their gradients.
// All are differentiable, each by means of the others.
#pragma once

#include <cstdint>

#include "autograd/tensor.h"
#include "tensor/array.h"

namespace tandem::internal {

struct Subarray {
  static Subarray of(const Array& view, const Array& base) {
    return {base.layout(), view.layout(), view.offset() - base.offset()};
  }

  // The part of a tensor that has the whole's shape.
  Tensor take(const Tensor& tensor) const;

  // A copy of such a tensor, with zeros in the part.
  Tensor clear(const Tensor& tensor) const;

  // Zeros in the whole's shape, with `values` in the part.
  Tensor embed(const Tensor& values) const;

  Layout whole;
  Layout part;
  int64_t offset;
};

}  // namespace tandem::internal
