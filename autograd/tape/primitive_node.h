// The tape nodes of primitives. Each saves what its rule in gradient_rules.cc
// reads, and calls that rule in the backward pass.
#pragma once

#include <initializer_list>
#include <span>

#include "autograd/tape/node.h"
#include "autograd/tensor.h"
#include "tensor/ir/op_spec.h"

namespace tandem::internal {

struct JointRule;

// Wraps `array`, which is op(inputs), and gives it a node if an input requires
// a gradient. Errors on the tape will call that `name`.
Tensor with_history(const char* name, Op op,
                    std::initializer_list<TensorOrScalar> inputs, Array array,
                    const Window& window = {});

// Gives the outputs of a routine with a joint rule their node. `edges` are the
// inputs'.
void attach_routine(const char* name, const JointRule& rule,
                    const Attributes& attributes, Edges edges,
                    std::span<const Tensor> inputs,
                    std::span<const Tensor> outputs);

}  // namespace tandem::internal
