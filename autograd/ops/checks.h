// Checks that a few ops share, beside the public ones of autograd/op_tools.h.
#pragma once

#include "autograd/tensor.h"

namespace tandem::internal {

// Throws if a maximum or minimum would be taken over no values.
void check_has_extremum(const char* op, const Tensor& input, int64_t count);

// Returns `value`. Throws if converting it to an integer type would wrap it.
Scalar held_by(const char* op, DType dtype, Scalar value);

}  // namespace tandem::internal
