// Convolution and its two gradients, on cuDNN.
#pragma once

#include <memory>

#include "cuda/runtime/gpu.h"
#include "tensor/runtime/backend.h"
#include "tensor/runtime/lru_cache.h"

namespace tandem::internal::cuda {

class ConvPlan;

// One GPU's plans, which take milliseconds each to build.
struct ConvPlans : LruCache<ConvPlan> {
  // cuDNN does not say what a plan keeps, so this is an allowance.
  static constexpr size_t kPlanBytes = 256 << 10;

  ConvPlans()
      : LruCache(1024 * kPlanBytes,
                 [](const Key&, const ConvPlan&) { return kPlanBytes; }) {}
};

std::unique_ptr<Executable> prepare_conv(Gpu& gpu, ConvPlans& plans,
                                         const OpSpec& spec);

}  // namespace tandem::internal::cuda
