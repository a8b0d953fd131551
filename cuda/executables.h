// The GPU's executables, one maker for each kind of work.
#pragma once

#include <memory>

#include "cuda/runtime/gpu.h"
#include "tensor/runtime/backend.h"
#include "tensor/runtime/lru_cache.h"

namespace tandem::internal::cuda {

std::unique_ptr<Executable> prepare_kernel(Gpu& gpu, const Kernel& kernel);

// Runs a group of kernels in as few launches as it can.
std::unique_ptr<Executable> prepare_group(Gpu& gpu, const KernelGroup& group);

// A floating-point matmul, on cuBLAS. If it stands for a convolution, the
// setting for those says whether it may use TF32.
std::unique_ptr<Executable> prepare_matmul(Gpu& gpu, const OpSpec& spec,
                                           bool is_conv = false);

class ConvPlan;

// One GPU's cuDNN plans, which take milliseconds each to build.
struct ConvPlans : LruCache<ConvPlan> {
  // cuDNN does not say what a plan keeps, so this is an allowance.
  static constexpr size_t kPlanBytes = 256 << 10;

  ConvPlans()
      : LruCache(1024 * kPlanBytes,
                 [](const Key&, const ConvPlan&) { return kPlanBytes; }) {}
};

// A convolution or either of its gradients, on cuDNN.
std::unique_ptr<Executable> prepare_conv(Gpu& gpu, ConvPlans& plans,
                                         const OpSpec& spec);

// A routine on the kernels of cuda/device. Null if it has none there.
std::unique_ptr<Executable> prepare_own_routine(Gpu& gpu, const OpSpec& spec);

// By itself, a check of labels, indices or probabilities reads its values on
// the host, and so waits. In this queue it is a kernel that sets a flag.
std::unique_ptr<CheckQueue> make_flag_queue(Gpu& gpu);

}  // namespace tandem::internal::cuda
