// The write behind index_put_, and its gradient.
#pragma once

#include <cstdint>

#include "autograd/tensor.h"

namespace tandem::internal {

// Sees the memory that `target` spans as a table with rows of `values`' length,
// and writes the values, [P, length], to the rows numbered `rows`, [P]. Those
// must lie within the target. Of values for one row, the last counts.
void put_rows(const char* name, const Tensor& target, const Tensor& rows,
              const Tensor& values);

}  // namespace tandem::internal
