// The CUDA back end. Linking it in makes Device::cuda() work.
#pragma once

#include "cuda/runtime/gpu.h"
#include "tensor/device.h"

namespace tandem::internal::cuda {

// Both throw an Error that says what is missing.
int count_gpus();
Gpu& gpu(Device device);

}  // namespace tandem::internal::cuda
