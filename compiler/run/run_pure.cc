#include "compiler/run/run_pure.h"

#include <utility>

#include "absl/hash/hash.h"
#include "autograd/grad_mode.h"
#include "autograd/precision.h"
#include "compiler/fusion.h"
#include "compiler/record/excerpt_cutter.h"
#include "tensor/anomaly.h"

namespace tandem::internal {

void PureCall::run(absl::FunctionRef<void()> function) const {
  using compiler::SpliceOutcome;
  constexpr const char* kWork = "Optimizer updates";
  const NoGradGuard no_grad;
  const AutocastGuard off(DType::kFloat32);
  const WatcherScope unwatched(nullptr);
  if (current_recorder() == nullptr) {
    return FusionSite::run_piece(
        absl::HashOf(absl::MakeConstSpan(arguments_.key)),
        [&] { run(function); });
  }
  compiler::Recording* recording = compiler::Recording::current();
  if (recording == nullptr) {
    return function();
  }
  recording->disturb("it holds an optimizer's update");
  compiler::PlanCache& cache = recording->cache();
  const auto excerpt = cache.excerpts().find(arguments_.key);
  const char* obstacle = detecting_anomalies() ? "anomaly detection is on"
                         : arguments_.obstacle != nullptr ? arguments_.obstacle
                         : excerpt != nullptr             ? excerpt->obstacle
                                                          : nullptr;
  if (obstacle != nullptr) {
    cache.count_outcome({kWork, obstacle});
    function();
  } else if (excerpt != nullptr) {
    cache.count_outcome({kWork, nullptr});
    recording->splice(*excerpt, arguments_);
  } else {
    cache.count_outcome({kWork, SpliceOutcome::kFirst});
    compiler::ExcerptCutter cutter(*recording, arguments_);
    function();
    remember(cache.excerpts(), arguments_.key,
             [&] { return std::move(cutter).cut({}); });
  }
}

}  // namespace tandem::internal
