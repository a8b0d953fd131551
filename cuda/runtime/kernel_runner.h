// Runs the kernel IR on a GPU.
#pragma once

#include <memory>

#include "cuda/runtime/gpu.h"
#include "tensor/runtime/backend.h"

namespace tandem::internal::cuda {

std::unique_ptr<Executable> prepare_kernel(Gpu& gpu, const Kernel& kernel);

}  // namespace tandem::internal::cuda
