// Eager mode: runs one primitive now, as a kernel of one op or as a routine.
// What the back end prepares for it is cached under its spec.
#pragma once

#include "tensor/core/op_call.h"

namespace tandem::internal {

// False if the device's back end declines this routine.
bool can_execute(const OpCall& call);

void execute(const OpCall& call);

}  // namespace tandem::internal
