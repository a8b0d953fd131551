// Runs a group of kernels a *tile* of rows at a time. A tile passes through all
// the stages while it is in a cache, and a temporary holds only one tile.
#pragma once

#include <memory>

#include "tensor/cpu/row_source.h"
#include "tensor/ir/kernel_group.h"
#include "tensor/runtime/backend.h"

namespace tandem::internal::cpu {

// The group's `rows` is above 1. `source` computes its head, if it has one.
std::unique_ptr<Executable> prepare_rows(
    const KernelGroup& group, std::unique_ptr<RowSource> source = nullptr);

}  // namespace tandem::internal::cpu
