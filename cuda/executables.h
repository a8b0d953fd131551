// Factories for the GPU's executables, one for each kind of work.
#pragma once

#include <memory>

#include "cuda/runtime/gpu.h"
#include "tensor/runtime/backend.h"
#include "tensor/runtime/lru_cache.h"

namespace tandem::internal::cuda {

std::unique_ptr<Executable> prepare_kernel(Gpu& gpu, const Kernel& kernel);

// Runs a group of kernels in as few launches as it can.
std::unique_ptr<Executable> prepare_group(Gpu& gpu, const KernelGroup& group);

// A floating-point matmul, on cuBLAS. With `is_conv` it implements a
// convolution, and obeys `conv_allow_tf32` in place of `matmul_allow_tf32`.
std::unique_ptr<Executable> prepare_matmul(Gpu& gpu, const OpSpec& spec,
                                           bool is_conv = false);

// What its leading dimensions should be a multiple of: see DeviceLimits.
int64_t leading_multiple(const OpSpec& matmul);

class CudnnPlan;

// One GPU's cuDNN plans, which take from milliseconds to a second to build.
struct CudnnPlans : LruCache<CudnnPlan> {
  // cuDNN does not report a plan's size, so this is an estimate.
  static constexpr size_t kPlanBytes = 256 << 10;

  CudnnPlans()
      : LruCache(1024 * kPlanBytes,
                 [](const Key&, const CudnnPlan&) { return kPlanBytes; }) {}
};

// A convolution or either of its gradients, on cuDNN.
std::unique_ptr<Executable> prepare_conv(Gpu& gpu, CudnnPlans& plans,
                                         const OpSpec& spec);

// Attention or its gradient in a half type, on cuDNN; null if that refuses.
std::unique_ptr<Executable> prepare_fused_attention(Gpu& gpu, CudnnPlans& plans,
                                                    const OpSpec& op);

// The same in float32 or float64, on cuBLAS, in blocks of queries.
std::unique_ptr<Executable> prepare_blocked_attention(Gpu& gpu,
                                                      const OpSpec& op);

// A routine that runs Tandem's own kernels in cuda/device; null if it has none.
std::unique_ptr<Executable> prepare_own_routine(Gpu& gpu, const OpSpec& spec);
std::unique_ptr<Executable> prepare_pool(Gpu& gpu, const OpSpec& spec);
std::unique_ptr<Executable> prepare_scan(Gpu& gpu, const OpSpec& spec);
std::unique_ptr<Executable> prepare_cross_entropy(Gpu& gpu, const OpSpec& spec);

// A range check of labels, indices or probabilities normally synchronizes, to
// read them on the host. In this queue it is a kernel that sets a device flag.
std::unique_ptr<CheckQueue> make_flag_queue(Gpu& gpu);

}  // namespace tandem::internal::cuda
