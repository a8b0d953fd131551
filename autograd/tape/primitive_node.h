// The tape node of a primitive. It saves what the op's rule in
// gradient_rules.cc reads, and calls that rule in the backward pass.
#pragma once

#include <initializer_list>

#include "autograd/tensor.h"
#include "tensor/core/array.h"
#include "tensor/ir/op_spec.h"

namespace tandem::internal {

// Wraps `array`, which is op(inputs), and gives it a node if an input requires
// a gradient. Errors on the tape will call that `name`.
Tensor with_history(const char* name, Op op,
                    std::initializer_list<TensorOrScalar> inputs, Array array,
                    const Window& window = {});

}  // namespace tandem::internal
