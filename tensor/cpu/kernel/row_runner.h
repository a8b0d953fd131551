// Runs a group of kernels a *tile* of rows at a time. A tile passes through all
// the stages while it is in a cache, and a temporary holds only one tile.
#pragma once

#include <memory>

#include "tensor/cpu/row_source.h"
#include "tensor/ir/kernel_group.h"
#include "tensor/runtime/backend.h"

namespace tandem::internal::cpu {

using PrepareSource = absl::FunctionRef<std::unique_ptr<RowSource>(
    const OpSpec& routine, const RowCut& cut)>;

// The group's `rows` is above 1. `source` prepares each of its routines.
std::unique_ptr<Executable> prepare_rows(const KernelGroup& group,
                                         PrepareSource source);

}  // namespace tandem::internal::cpu
