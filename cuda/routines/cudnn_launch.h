// Caches cuDNN's plans, and turns them into work for a stream. The caller of
// either holds the stream's lock.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "absl/functional/function_ref.h"
#include "cuda/executables.h"
#include "cuda/routines/cudnn_plan.h"

namespace tandem::internal::cuda {

// Calls `make` unless `plans` has the key. Null if that made no plan.
std::shared_ptr<const CudnnPlan> find_plan(
    Gpu& gpu, CudnnPlans& plans, const Key& key,
    absl::FunctionRef<std::optional<CudnnPlan>()> make);

// A plan's launch, which must be submitted while its workspace is held. The
// launch shares the plan, so a CUDA graph keeps alive the kernels that it runs.
struct CudnnLaunch {
  // The plan writes the operands after the first `inputs`.
  CudnnLaunch(Gpu& gpu, const std::shared_ptr<const CudnnPlan>& plan,
              std::span<void* const> operands, size_t inputs);

  std::optional<Buffer> workspace;
  Launch launch;
};

}  // namespace tandem::internal::cuda
