// --precision, for the demos and the benchmarks.
#pragma once

#include "tensor/dtype.h"

namespace tandem::demos {

// What to give an AutocastGuard: kBFloat16, or kFloat32 for none.
DType precision_from_flag();

}  // namespace tandem::demos
