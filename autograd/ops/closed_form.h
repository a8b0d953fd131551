// Composites whose gradient has a closed form that is shorter than the chain
// rule's. Their rules are written as those of routines are.
#pragma once

#include "absl/functional/function_ref.h"
#include "autograd/gradient_rules.h"
#include "autograd/tensor.h"

namespace tandem::internal {

struct JointTerms {
  std::span<const Tensor> g;
  TensorList inputs, outputs;
  RecycledVector<Shape> shapes;
  std::span<const bool> wanted;
  const Attributes& attributes;
};

struct ClosedForm {
  unsigned reads = 0;
  TensorList (*formula)(const JointTerms&) = nullptr;
};

// Calls `forward` under no-grad, and gives the new tensors that it returns the
// history of one op. To have an intermediate value saved, return it too.
TensorList with_closed_form(const char* name, const TensorList& inputs,
                            const ClosedForm& rule,
                            const Attributes& attributes,
                            absl::FunctionRef<TensorList()> forward);

}  // namespace tandem::internal
