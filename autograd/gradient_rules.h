// The gradient of every primitive. A formula is an ordinary tensor expression,
// so it is itself differentiable, and is recorded like any other.
#pragma once

#include <array>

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

// Which of a, b, c and y a formula reads, so that only those are saved.
constexpr unsigned reads_operand(size_t index) { return 1U << index; }
inline constexpr unsigned kReadsResult = 1U << 3;

struct InputRule {
  unsigned reads = 0;
  // Null if no gradient flows to this operand. It need not undo broadcasting
  // or type promotion: the engine does.
  Tensor (*formula)(const Terms&) = nullptr;
};

using GradientRule = std::array<InputRule, 3>;

GradientRule gradient_rule(Op op);

}  // namespace tandem::internal
