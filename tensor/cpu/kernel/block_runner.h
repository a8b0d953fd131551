// Runs a kernel, with its blocks shared among threads if there are many.
#pragma once

#include <memory>

#include "tensor/runtime/backend.h"

namespace tandem::internal::cpu {

std::unique_ptr<Executable> prepare_kernel(const Kernel& kernel);

}  // namespace tandem::internal::cpu
