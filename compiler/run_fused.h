// The compiler, for Tandem's own code: optimizers use it to fuse their updates
// in eager programs too.
#pragma once

#include "absl/functional/function_ref.h"

namespace tandem::internal {

// Runs `work` as a compiled call would. All callers share one cache of plans.
void run_fused(absl::FunctionRef<void()> work);

}  // namespace tandem::internal
