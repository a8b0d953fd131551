// Runs a group of kernels in as few launches as it can.
#pragma once

#include <memory>

#include "cuda/runtime/gpu.h"
#include "tensor/ir/kernel_group.h"
#include "tensor/runtime/backend.h"

namespace tandem::internal::cuda {

std::unique_ptr<Executable> prepare_group(Gpu& gpu, const KernelGroup& group);

}  // namespace tandem::internal::cuda
