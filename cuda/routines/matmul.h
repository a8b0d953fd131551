// Products of float32 and float64 matrices, on cuBLAS.
#pragma once

#include <memory>

#include "cuda/runtime/gpu.h"
#include "tensor/runtime/backend.h"

namespace tandem::internal::cuda {

// If it stands for a convolution, the setting for those says whether it may use
// TF32.
std::unique_ptr<Executable> prepare_matmul(Gpu& gpu, const OpSpec& spec,
                                           bool is_conv = false);

}  // namespace tandem::internal::cuda
