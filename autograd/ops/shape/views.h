// What the ops that make views share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "autograd/tensor.h"
#include "autograd/tensor_index.h"
#include "tensor/core/array.h"

namespace tandem::internal {

// Wraps `array`, which was cut from `input`, as a view of that. One made under
// no-grad is an alias (tensor_impl.h).
Tensor link_view(const Tensor& input, Array array);

// These two are for ops that go by how memory really lies, where users' calls
// go by how it is shown (tensor/core/shown_layout.h).
Tensor in_row_major(const Tensor& x);                 // As contiguous().
Tensor regroup(const Tensor& x, const Shape& shape);  // As reshape().

// Evenly spaced indices along one dimension.
struct Range {
  // Each throws if the index is not one for that dimension.
  static Range of(const Shape& shape, int64_t dim, int64_t index);
  static Range of(const Shape& shape, int64_t dim, const Slice& slice);

  size_t dim;
  int64_t first, length, step;
};

// A view of the ranges, made at once: in a chain of views, the gradient of each
// would cost the size of the one before.
Tensor sliced(const char* name, const Tensor& input,
              std::span<const Range> ranges);

// unfold(), for `count` windows that do not overlap.
Tensor windows_view(const Tensor& input, size_t dim, int64_t count,
                    int64_t size, int64_t step);

// As wrap_dim, but it refuses a 0-d shape.
size_t existing_dim(const char* op, int64_t dim, const Shape& shape);

}  // namespace tandem::internal
