// Checks that a few ops share, beside the public ones of autograd/op_tools.h.
#pragma once

#include "autograd/tensor.h"

namespace tandem::internal {

// Throws if a maximum or minimum would be taken over no values.
void check_has_extremum(const char* op, const Tensor& input, int64_t count);

// Returns `value`. Throws if converting it to an integer type would wrap it.
Scalar held_by(const char* op, DType dtype, Scalar value);

// Whether `number` is a scalar of pure code (see ScalarTag). The ops that it
// leads to may be repeated with another value, so it must not choose them.
inline bool may_change(const TensorOrScalar& number) {
  return ScalarTag::get(number.scalar()) >= 0;
}

// `number`, for an op that has to look at it. Throws if it may change.
Scalar inspected(const char* op, const TensorOrScalar& number);

}  // namespace tandem::internal
