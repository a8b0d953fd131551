// Where a view lies in its base, and the linear maps between their gradients.
// All are differentiable, each by means of the others.
//
// Those that take a tensor by value work in its memory if nothing shares that.
// So a loop over the rows of x pays for x's gradient once, and not once a row.
#pragma once

#include <cstdint>
#include <span>

#include "autograd/tape/node.h"
#include "autograd/tensor.h"
#include "tensor/core/array.h"

namespace tandem::internal {

struct Subarray {
  static Subarray of(const Array& view, const Array& base) {
    return {base.layout(), view.layout(), view.offset() - base.offset()};
  }

  // Gives `view` the history of being this part of the tensor at `input`.
  Tensor as_view(const char* name, Edge input, Tensor view) const;

  // The part of a tensor that has the whole's shape.
  Tensor take(const Tensor& tensor) const;

  // Such a tensor, with zeros in the part.
  Tensor clear(Tensor tensor) const;

  // Such a tensor, or zeros if it is undefined, plus `values` in the part.
  Tensor add(Tensor tensor, const Tensor& values) const;

  // Its elements, in the whole's layout and in memory that may be written.
  Array writable(Tensor tensor) const;

  Layout whole;
  Layout part;
  int64_t offset;
};

// A Subarray as the last of a FunctionNode's constants, and back.
void encode_constant(const Subarray& subarray, Key& key);
Subarray decode_subarray(std::span<const int64_t> constants);

}  // namespace tandem::internal
