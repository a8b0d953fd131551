// Shares tensors with other libraries, with no copy, through DLPack. This
// header is not part of tandem.h: depend on //nn/io:dlpack, and include
// DLPack's own header for its structs.
//
// Both sides see each other's writes, though the other side's are not seen by
// autograd's version checks. While a compiled call runs, the other side must
// leave the memory alone, and each of the call's own writes to it is a graph
// break. On a GPU the other side must have finished its work before a tensor is
// imported or used again. An export waits for Tandem's.
#pragma once

#include "autograd/tensor.h"

struct DLManagedTensor;
struct DLManagedTensorVersioned;

namespace tandem {

// The caller owns the result, and ends with calling its deleter.
DLManagedTensor* to_dlpack(const Tensor& tensor);
DLManagedTensorVersioned* to_dlpack_versioned(const Tensor& tensor);

// Takes ownership, unless it throws. Memory that is read-only or misaligned, or
// whose strides are negative or overlap, cannot be shared and is an Error.
// So is another major version, and only then is the deleter called as well, as
// DLPack demands. Imports may overlap, and any bool byte but 0 is true.
Tensor from_dlpack(DLManagedTensor* managed);
Tensor from_dlpack(DLManagedTensorVersioned* managed);

}  // namespace tandem
