// The one door through which every primitive passes.
#pragma once

#include "tensor/core/op_call.h"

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

}  // namespace tandem::internal
