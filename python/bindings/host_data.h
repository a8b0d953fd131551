// Tensors from Python's own data.
#pragma once

#include "autograd/tensor.h"
#include "python/bindings/object.h"

namespace tandem::python {

// Whether it is NumPy's array or scalar, and not just any object with a buffer.
bool is_array(const Object& object);

// An array as a tensor that is to become `dtype`: unsigned types that no tensor
// has are first widened.
Tensor tensor_for(const Object& array, std::optional<DType> dtype);

// torch.tensor(): a copy of a number, a tensor, an array or nested sequences.
Tensor tensor_from(const Object& data, const TensorOptions& options = {});

// Over the memory of an object that has a buffer, such as a NumPy array. It is
// a copy if that memory is read-only or misaligned. Strides that no tensor can
// have give a copy too, unless `must_share`.
Tensor tensor_over(const Object& array, bool must_share = false);

}  // namespace tandem::python
