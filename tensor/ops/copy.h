// Filling arrays, and copying them to other layouts, types and devices.
#pragma once

#include "tensor/core/op_call.h"

namespace tandem::internal {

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

}  // namespace tandem::internal
