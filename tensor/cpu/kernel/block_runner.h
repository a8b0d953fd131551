// Runs a kernel by interpreting it one block at a time. An instruction costs
// one call for hundreds of values, and intermediate results never leave the
// first-level cache, so this comes close to generated code without needing a
// C++ compiler at run time.
#pragma once

#include <memory>

#include "tensor/runtime/backend.h"

namespace tandem::internal::cpu {

std::unique_ptr<Executable> prepare_kernel(const Kernel& kernel);

}  // namespace tandem::internal::cpu
