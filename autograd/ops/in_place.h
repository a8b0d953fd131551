// What the ops that write to existing tensors share.
#pragma once

#include "autograd/tensor.h"

namespace tandem::internal {

// The tensor whose history a write to this one renews.
Tensor base_of(const Tensor& tensor);

// Throws if the write concerns autograd but cannot be differentiated.
bool is_tracked_write(const char* name, const Tensor& target,
                      const TensorOrScalar& source);

// Writes `values` where `mask` is set. Both broadcast to the target's shape,
// and are on its device. The values have its type.
void write_where(const char* name, const Tensor& target, const Tensor& mask,
                 const Tensor& values);

}  // namespace tandem::internal
