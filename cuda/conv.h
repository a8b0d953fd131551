// Convolution and its two gradients, on cuDNN.
#pragma once

#include <memory>

#include "cuda/gpu.h"
#include "tensor/runtime/backend.h"
#include "tensor/runtime/lru_cache.h"

namespace tandem::internal::cuda {

class ConvPlan;

// One GPU's plans, which take milliseconds each to build.
using ConvPlans = LruCache<ConvPlan>;

std::unique_ptr<Executable> prepare_conv(Gpu& gpu, ConvPlans& plans,
                                         const OpSpec& spec);

}  // namespace tandem::internal::cuda
