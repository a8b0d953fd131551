// Checks of an op's operands that several ops share.
#pragma once

#include "autograd/tensor.h"
#include "tensor/ir/op.h"

namespace tandem::internal {

void check_floating(const char* op, const Tensor& input);

// Throws if a maximum or minimum would be taken over no values.
void check_has_extremum(const char* op, const Tensor& input, int64_t count);

// Returns `value`. Throws if converting it to an integer type would wrap it.
Scalar held_by(const char* op, DType dtype, Scalar value);

// Returns int32 or int64 indices as int64. Throws, now or when the recording
// runs, for one that breaks the rule.
Tensor checked_indices(const Tensor& indices, const RangeRule& rule);

// Throws, now or when the recording runs, for a value outside [0, 1]. `subject`
// must be a literal.
void check_probabilities(const char* subject, const Tensor& values);

// Throws, now or when the recording runs, where a bool tensor is false.
// `problem`, a literal, says what is wrong there.
void check_all(const char* problem, const Tensor& condition);

}  // namespace tandem::internal
