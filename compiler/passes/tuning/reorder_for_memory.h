// Orders a schedule's tasks so that less memory is live at once.
#pragma once

#include "compiler/schedule.h"

namespace tandem::internal::compiler {

// Finishes one branch of work before it starts another, if that lowers the peak
// of memory. The gradient of `a + b` needs neither value, for instance, so a's
// backward pass can run, and free what a saved, before b's forward pass.
Schedule reorder_for_memory(Schedule schedule);

}  // namespace tandem::internal::compiler
