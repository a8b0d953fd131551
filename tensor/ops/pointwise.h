// Pointwise primitives on arrays: the shape, type and layout of
// their results, and the errors for operands that do not fit.
#pragma once

#include <span>

#include "tensor/core/op_call.h"

namespace tandem::internal {

// The type that `op` computes in, by PyTorch's promotion rules.
DType compute_dtype(Op op, std::span<const Operand> inputs);

// A new array, laid out like the largest input. At least one is an array.
Array pointwise(Op op, std::span<const Operand> inputs);

// Throws unless the result of `op` can be written to `target`.
void check_writable(const char* name, const Array& target, Op op,
                    std::span<const Operand> inputs);

// Writes the result to `target`, as if all inputs were read first, and counts
// a new version of its storage by `name`.
void pointwise_into(const char* name, const Array& target, Op op,
                    std::span<const Operand> inputs);

}  // namespace tandem::internal
