// Epilogues. A matmul or convolution joins the kernels that first read its
// result, as their first stage. In `relu(linear(x))` each few rows of the
// product then get their bias and activation while they are in a cache, and the
// product is never stored whole. A norm's sums and the accumulation of a
// gradient are such kernels too.
//
// The kernels run as they would alone, so they round as they do in eager mode.
#pragma once

#include "compiler/schedule.h"

namespace tandem::internal::compiler {

Schedule fuse_epilogues(Schedule schedule);

}  // namespace tandem::internal::compiler
