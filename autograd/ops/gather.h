// gather and index_select for callers whose indices are int64, on x's device,
// of a shape that fits, and known to be in range. They skip the check, which in
// a compiled call limits the reordering of tasks and makes the host wait for a
// GPU.
#pragma once

#include <cstdint>

#include "autograd/tensor.h"

namespace tandem::internal {

// `shape` as [outer, dimension `dim`, inner]. It has at least one dimension.
Shape around(const Shape& shape, size_t dim);

// `index` has x's sizes outside `dim`.
Tensor gather_in_range(const Tensor& x, int64_t dim, const Tensor& index);
Tensor select_in_range(const Tensor& x, int64_t dim, const Tensor& index);

}  // namespace tandem::internal
