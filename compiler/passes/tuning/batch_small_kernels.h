// Lets small kernels share a launch. Each waits until another kind of task
// needs it, and those that are then due become the stages of one task: the
// updates of all of a model's biases, say, or the arithmetic on a batch norm's
// moments. What they pass among themselves needs no buffer of its own. On a GPU
// an update of any size waits too, so that a whole optimizer is one launch.
#pragma once

#include "compiler/schedule.h"

namespace tandem::internal::compiler {

Schedule batch_small_kernels(Schedule schedule);

}  // namespace tandem::internal::compiler
