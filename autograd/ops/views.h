// What the ops that make views share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "autograd/tensor.h"
#include "autograd/tensor_index.h"
#include "tensor/array.h"

namespace tandem::internal {

// Wraps `array`, which was cut from `input`, as a view of that. One made under
// no-grad is detached: it does not follow its base's history.
Tensor link_view(const Tensor& input, Array array);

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

// As wrap_dim, but it refuses a 0-d shape.
size_t existing_dim(const char* op, int64_t dim, const Shape& shape);

}  // namespace tandem::internal
