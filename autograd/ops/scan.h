// The gradient of the routine kScan, which cumsum, cumprod and prod are.
#pragma once

#include "autograd/function.h"

namespace tandem::internal {

TensorList scan_gradients(const FunctionContext& context);

}  // namespace tandem::internal
