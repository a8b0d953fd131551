// The routines that no library of NVIDIA's has.
#pragma once

#include <memory>

#include "cuda/gpu.h"
#include "tensor/runtime/backend.h"

namespace tandem::internal::cuda {

std::unique_ptr<Executable> prepare_pool(Gpu& gpu, const OpSpec& spec);
std::unique_ptr<Executable> prepare_indexing(Gpu& gpu, const OpSpec& spec);
std::unique_ptr<Executable> prepare_integer_matmul(Gpu& gpu,
                                                   const OpSpec& spec);

// It reads the indices on the host, and so waits for the device.
std::unique_ptr<Executable> prepare_index_check(Gpu& gpu, const OpSpec& spec);

}  // namespace tandem::internal::cuda
