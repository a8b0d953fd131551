// Row fusion. Reading a reduction ends a kernel, so `x.softmax(1)` is three:
// the maximum, the exponentials with their sum, and the division. But each row
// of one needs only the same row of the others. Such kernels become the stages
// of one task, which takes a few rows through all of them while those are in a
// cache. Memory is then read once, and the exponentials are never stored whole.
//
// A routine that has `row_cuts` can be a stage too. In `relu(linear(x))` each
// few rows of the product get their bias and activation, its *epilogue*, while
// they are in a cache. In a MobileNet's backward pass, each image goes through
// a norm's gradient, both gradients of a convolution and the next norm's sums.
#pragma once

#include "compiler/schedule.h"

namespace tandem::internal::compiler {

Schedule fuse_rows(Schedule schedule);

}  // namespace tandem::internal::compiler
