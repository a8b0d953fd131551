// The flag --device=auto|cpu|cuda, which the demos and the benchmarks share.
#pragma once

#include <string>

#include "tensor/device.h"

namespace tandem::demos {

// Throws, saying what is missing, if CUDA was asked for and cannot be used.
Device device_from_flag();

// Such as "cpu" or "cuda:0 (NVIDIA H100 80GB HBM3)".
std::string describe(Device device);

}  // namespace tandem::demos
