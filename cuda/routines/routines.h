// The routines that no library of NVIDIA's has.
#pragma once

#include <memory>

#include "cuda/runtime/gpu.h"
#include "tensor/runtime/backend.h"

namespace tandem::internal::cuda {

// Null for one that has no kernel here.
std::unique_ptr<Executable> prepare_own_routine(Gpu& gpu, const OpSpec& spec);

}  // namespace tandem::internal::cuda
