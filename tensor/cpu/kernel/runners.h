// The CPU's executables for a kernel, and for the two kinds of group.
#pragma once

#include <memory>

#include "tensor/cpu/row_source.h"
#include "tensor/ir/kernel_group.h"
#include "tensor/runtime/backend.h"

namespace tandem::internal::cpu {

// Runs a kernel, with its blocks shared among threads if there are many.
std::unique_ptr<Executable> prepare_kernel(const Kernel& kernel);

// Runs a group of small kernels: one after another, or if there is enough work,
// with each thread taking some of them whole.
std::unique_ptr<Executable> prepare_batch(const KernelGroup& group);

using PrepareSource = absl::FunctionRef<std::unique_ptr<RowSource>(
    const OpSpec& routine, const RowCut& cut)>;

// Runs a group whose `rows` is above 1, a *tile* of rows at a time. A tile
// passes through all the stages while it is in a cache, and a temporary holds
// only one tile. `source` prepares each of the group's routines.
std::unique_ptr<Executable> prepare_rows(const KernelGroup& group,
                                         PrepareSource source);

}  // namespace tandem::internal::cpu
