// Half precision: an op computes in float32, and rounds its result. A kernel
// does that in registers. A routine that has no code for a half type runs
// between copies, which a plan fuses into the kernels on either side.
#pragma once

#include "tensor/core/op_call.h"
#include "tensor/runtime/recycled.h"

namespace tandem::internal {

// A routine's call, with a blank float32 array for each of a half type.
class WidenedCall {
 public:
  explicit WidenedCall(const OpCall& original);
  WidenedCall(const WidenedCall&) = delete;

  OpCall call() const;

  // Has the effect of the original call.
  void apply() const;

 private:
  const OpCall& original_;
  RecycledVector<Array> inputs_, outputs_;
  RecycledVector<Operand> operands_;
};

}  // namespace tandem::internal
