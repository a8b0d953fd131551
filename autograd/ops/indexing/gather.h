// What the ops that take a tensor of indices share.
#pragma once

#include <cstdint>

#include "autograd/tensor.h"

namespace tandem::internal {

// `shape` as [outer, dimension `dim`, inner]. It has at least one dimension.
Shape around(const Shape& shape, size_t dim);

// A 0-d tensor counts as a vector of one element.
Tensor at_least_1d(const char* name, const Tensor& x);

// The indices as int64 on `device`, each below `size`. They may come from the
// CPU, which spares a GPU the wait for the check.
Tensor checked_places(const char* subject, const Tensor& index, int64_t size,
                      Device device);

// The corner of `x` that has the index's sizes, but for dimension `spared`.
Tensor corner(const char* name, Tensor x, const Shape& index, int64_t spared);

}  // namespace tandem::internal
