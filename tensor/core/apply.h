// The one door through which every primitive passes.
#pragma once

#include "tensor/core/op_call.h"
#include "tensor/runtime/recycled.h"

namespace tandem::internal {

// False if the device's back end declines this routine.
bool is_supported(const OpCall& call);

// Executes the op call, or records it if this thread has a recorder.
//
// Shapes and types must have been checked. An input may be empty only if the
// output is, and may share the output's storage only as the very same view.
void apply(const OpCall& call);

// Eager mode: runs one primitive now, as a kernel of one op or as a routine.
// What the back end prepares for it is cached under its spec.

// False if the device's back end declines this routine.
bool can_execute(const OpCall& call);

void execute(const OpCall& call);

// Half precision: an op computes in float32, and rounds its result. A kernel
// does that in registers. A routine that has no code for a half type runs
// between copies, which a plan fuses into the kernels on either side.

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
