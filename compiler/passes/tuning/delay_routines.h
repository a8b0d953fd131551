// Moves a matmul or convolution next to the kernel that first reads its result,
// so that `fuse_rows` can make that kernel its epilogue. In a backward pass the
// weight's gradient often comes between the two.
#pragma once

#include "compiler/schedule.h"

namespace tandem::internal::compiler {

Schedule delay_routines(Schedule schedule);

}  // namespace tandem::internal::compiler
