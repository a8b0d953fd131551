// Products of float32 and float64 matrices, on cuBLAS.
#pragma once

#include <memory>

#include "cuda/gpu.h"
#include "tensor/runtime/backend.h"

namespace tandem::internal::cuda {

std::unique_ptr<Executable> prepare_matmul(Gpu& gpu, const OpSpec& spec);

}  // namespace tandem::internal::cuda
