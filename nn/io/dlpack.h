// Shares tensors with other libraries, with no copy, through DLPack. This
// header is not part of tandem.h: depend on //nn/io:dlpack, and include
// DLPack's own header for its structs.
//
// Both sides see each other's writes, though the other side's are not seen by
// autograd's version checks. A compiled call copies what it reads there, and
// each of its own writes to it is a graph break, until the last export's
// deleter has run. On a GPU the other side must have finished its work before a
// tensor is imported or used again. An export waits for Tandem's.
#pragma once

#include "autograd/tensor.h"

struct DLManagedTensor;
struct DLManagedTensorVersioned;

namespace tandem {

// The caller owns the result, and must call its deleter when done.
DLManagedTensor* to_dlpack(const Tensor& tensor);
DLManagedTensorVersioned* to_dlpack_versioned(const Tensor& tensor);

// Takes ownership, unless it throws. It throws for memory that is read-only or
// misaligned, or whose strides are negative or overlap. It also throws for
// another major version, after calling the deleter as DLPack requires. Separate
// imports may share memory. Any nonzero bool byte is true.
Tensor from_dlpack(DLManagedTensor* managed);
Tensor from_dlpack(DLManagedTensorVersioned* managed);

}  // namespace tandem
