// What x[...] and x[...] = y share. Numbers and slices make a view, and then
// tensors pick from that view.
#pragma once

#include <cstdint>
#include <vector>

#include "autograd/tensor.h"
#include "autograd/tensor_index.h"

namespace tandem::internal {

// A tensor among the indices.
struct Subscript {
  bool is_mask() const { return index.dtype() == DType::kBool; }
  bool is_number() const { return !is_mask() && index.dim() == 0; }
  int64_t dims() const { return is_mask() ? index.dim() : 1; }

  // An integer index as int64 on `device`, counted from the front of a
  // dimension of `size`. Throws, now or when the recording runs, if it is out
  // of range.
  Tensor checked(int64_t size, Device device) const;

  // Where a mask is set, as the sums of its coordinates times `strides`. That
  // decides a shape, so the host has to read it.
  Tensor positions(const Shape& strides, Device device) const;

  int64_t dim;  // The first of the view's dimensions that it indexes.
  Tensor index;
};

struct Selection {
  Selection(const char* op, const Tensor& x,
            const std::vector<TensorIndex>& indices);

  // How many of the dimensions that no tensor indexes come before the indices'
  // shape in the result. If the indexed ones are neighbours it takes their
  // place, and otherwise it comes first. A 0-d integer counts as a number.
  int64_t leading_dims() const;

  Tensor view;
  std::vector<Subscript> subscripts;  // A mask has the sizes that it covers.
};

}  // namespace tandem::internal
