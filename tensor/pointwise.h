// Pointwise primitives and reductions on arrays: the shape, type and layout of
// their results, and the errors for operands that do not fit.
#pragma once

#include <span>

#include "tensor/op_call.h"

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

// Writes `source`, converted and broadcast, to part or all of a new array.
void initialize(const Array& target, Operand source);

Array full(const Layout& layout, Scalar value, DType dtype, Device device);
Array iota(const Shape& shape, DType dtype, Device device);

// Always a new storage.
Array copy(const Array& array, const Layout& layout, DType dtype);
Array copy_to(const Array& array, Device device);

// Writes the elements to the host, row-major and converted to `dtype`. If they
// are pending, the recording runs first, and is told that `reader` was why.
void download(const Array& array, DType dtype, void* elements,
              const char* reader);

// `array` itself if it is laid out so, else a copy that is.
Array with_layout(const Array& array, const Layout& layout);

// A view if strides can express it, else a copy. The element counts are equal.
Array reshape(const Array& array, const Shape& shape);

// Reduces to `shape`, which is the array's with some sizes set to 1. Integers
// sum as int64. The maximum of no elements must not be asked for.
Array reduce(Op op, const Array& array, const Shape& shape);

}  // namespace tandem::internal
