// Composites whose gradient has a closed form that is shorter than the chain
// rule's. Their rules are written as those of routines are.
#pragma once

#include "absl/functional/function_ref.h"
#include "autograd/gradient_rules.h"
#include "autograd/tensor.h"

namespace tandem::internal {

// Calls `forward` under no-grad, and gives the new tensors that it returns the
// history of one op. To have an intermediate value saved, return it too.
TensorList with_closed_form(const char* name, const TensorList& inputs,
                            const JointRule& rule, const Attributes& attributes,
                            absl::FunctionRef<TensorList()> forward);

}  // namespace tandem::internal
