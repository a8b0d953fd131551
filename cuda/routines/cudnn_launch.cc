#include "cuda/routines/cudnn_launch.h"

#include <utility>
#include <vector>

namespace tandem::internal::cuda {

std::shared_ptr<const CudnnPlan> find_plan(
    Gpu& gpu, CudnnPlans& plans, const Key& key,
    absl::FunctionRef<std::optional<CudnnPlan>()> make) {
  if (std::shared_ptr<const CudnnPlan> known = plans.find(key)) {
    return known;
  }
  std::optional<CudnnPlan> made = make();
  if (!made) {
    return nullptr;
  }
  if (plans.full()) {
    gpu.stream.synchronize();  // The plan to be evicted may still be running.
  }
  auto plan = std::make_shared<const CudnnPlan>(*std::move(made));
  plans.insert(key, plan);
  return plan;
}

CudnnLaunch::CudnnLaunch(Gpu& gpu, const std::shared_ptr<const CudnnPlan>& plan,
                         std::span<void* const> operands, size_t inputs) {
  void* scratch =
      plan->workspace_bytes() > 0
          ? workspace.emplace(gpu.memory.allocator(), plan->workspace_bytes())
                .data()
          : nullptr;
  Footprint footprint;
  for (size_t i = 0; i < operands.size(); ++i) {
    footprint.push_back({operands[i], /*writes=*/i >= inputs});
  }
  footprint.push_back(written(scratch));
  launch = LibraryLaunch{
      LibraryLaunch::Kind::kCudnn,
      {word_of(plan.get())},
      std::move(footprint),
      [plan, scratch, handle = gpu.cudnn_handle(),
       addresses = std::vector(operands.begin(), operands.end())] {
        plan->enqueue(handle, addresses, scratch);
      }};
}

}  // namespace tandem::internal::cuda
