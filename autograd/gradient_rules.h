// The gradient of every primitive: its vector-Jacobian product, or VJP. A
// formula is an ordinary tensor expression, so it is itself differentiable, and
// is recorded like any other. It must be pure, as tape/node.h defines that, and
// so never looks at the value of a scalar operand.
#pragma once

#include <algorithm>
#include <array>

#include "autograd/function.h"
#include "autograd/tensor.h"
#include "tensor/ir/op_spec.h"

namespace tandem::internal {

// What a formula may use, for the op y = op(a, b, c).
struct Terms {
  const Tensor& g;  // The gradient of y.
  TensorOrScalar a, b, c;
  Tensor y;
  const Layout& input;  // Of the operand whose gradient this is.
  const Window& window;
};

// Bits for the inputs and outputs that a formula reads, so that only those are
// saved. From the sixteenth on, they share a bit.
constexpr unsigned reads_operand(size_t index) {
  return 1U << std::min<size_t>(index, 15);
}
constexpr unsigned reads_result(size_t index) {
  return reads_operand(index) << 16;
}

struct InputRule {
  unsigned reads = 0;
  // Null if no gradient flows to this operand. It need not undo broadcasting
  // or type promotion: the engine does.
  Tensor (*formula)(const Terms&) = nullptr;
};

// A routine's backward function. It finds the inputs and then the outputs that
// `reads` names among the context's saved tensors, and the gradient of an
// output may be undefined. If it is null, the routine's composite runs whenever
// a gradient is needed.
struct JointRule {
  unsigned reads = 0;
  BackwardFunction formula = nullptr;
};

// The attributes that the routine was called with.
template <class T>
T attributes_of(const FunctionContext& context) {
  return Attributes(context.constants()).as<T>();
}

// An op that `run_routine` calls has a joint rule, which gives the gradients of
// all its inputs at once. Any other has a rule for each input.
struct GradientRule {
  const InputRule& operator[](size_t input) const { return inputs[input]; }

  std::array<InputRule, 3> inputs;
  JointRule joint;
};

GradientRule gradient_rule(Op op);

TensorList scan_gradients(const FunctionContext& context);  // In ops/scan.cc.

}  // namespace tandem::internal
