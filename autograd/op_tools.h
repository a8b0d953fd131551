// What layers and ops check their arguments with, Tandem's and yours. `op` is
// the name that opens an error's message.
#pragma once

#include <cstdint>

#include "autograd/tensor.h"
#include "tensor/fail.h"
#include "tensor/warnings.h"

namespace tandem {

namespace nn {
// These names are too common to come with `using namespace tandem`.
using internal::concat, internal::fail, internal::fail_as, internal::warn;
}  // namespace nn

using internal::broadcast_shapes, internal::broadcasts_to;
using internal::check_shape, internal::numel;
using internal::is_floating, internal::promote;

// Both throw if `x` is undefined. They return it, and its shape.
const Tensor& check_defined(const char* op, const Tensor& x);
Shape shape_of(const char* op, const Tensor& x);

void check_floating(const char* op, const Tensor& x);

// The next three check values without a graph break: inside a compiled call,
// they throw when its plan runs. Their text must be a literal.

// Throws for a value outside [0, 1].
void check_probabilities(const char* subject, const Tensor& values);

// Throws where a bool tensor is false. `problem` says what is wrong there.
void check_all(const char* problem, const Tensor& condition);

// Returns int32 or int64 indices as int64. Throws for one outside [0, size).
Tensor checked_indices(const char* subject, const Tensor& indices,
                       int64_t size);

// gather and index_select for indices that are int64, on x's device, of a shape
// that fits, and known to be in range. They skip the check, which in a compiled
// call limits the reordering of tasks and makes the host wait for a GPU. For
// gather, `index` has x's sizes outside `dim`. For select,
// `dim` is not negative.
Tensor gather_in_range(const Tensor& x, int64_t dim, const Tensor& index);
Tensor select_in_range(const Tensor& x, int64_t dim, const Tensor& index);

// Returns `x`, a new result whose elements may lie in any order, made to behave
// as a contiguous tensor without being copied.
Tensor shown_contiguous(Tensor x);

}  // namespace tandem
