// Runs a group of kernels a *tile* of rows at a time. A tile passes through all
// the stages while it is in a cache, and a temporary holds only one tile.
#pragma once

#include <memory>

#include "tensor/ir/kernel_group.h"
#include "tensor/runtime/backend.h"

namespace tandem::internal::cpu {

// The group's `rows` is above 1.
std::unique_ptr<Executable> prepare_rows(const KernelGroup& group);

}  // namespace tandem::internal::cpu
