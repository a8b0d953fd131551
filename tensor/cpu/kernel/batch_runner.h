// Runs a group of small kernels: one after another, or if there is enough work,
// with each thread taking some of them whole.
#pragma once

#include <memory>

#include "tensor/ir/kernel_group.h"
#include "tensor/runtime/backend.h"

namespace tandem::internal::cpu {

std::unique_ptr<Executable> prepare_batch(const KernelGroup& group);

}  // namespace tandem::internal::cpu
