// The gradient of the routine kScan, which cumsum, cumprod and prod are.
#pragma once

#include "autograd/gradient_rules.h"

namespace tandem::internal {

TensorList scan_gradients(const JointTerms& terms);

}  // namespace tandem::internal
