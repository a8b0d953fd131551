// Sums and maxima of arrays.
#pragma once

#include "tensor/core/array.h"
#include "tensor/ir/op.h"

namespace tandem::internal {

// Reduces to `shape`, which is the array's with some sizes set to 1. Integers
// sum as int64. The maximum of no elements must not be asked for.
Array reduce(Op op, const Array& array, const Shape& shape);

}  // namespace tandem::internal
