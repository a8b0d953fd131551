// The state behind a `Compiled`. The fused nodes of its results share it, so
// those can outlive the function.
#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/backward/detach_none_gradients.h"
#include "compiler/backward/tape_log.h"
#include "compiler/plan_cache.h"

namespace tandem::internal::compiler {

// What a call left on the tape. It holds none of that.
struct CallReport {
  Boundary boundary;
  std::vector<TensorNote> inputs;
  std::vector<TensorNote> outputs;  // As listed in the boundary.
  std::vector<TensorNote> saved;
};

// Each of the three ways to run a body records it, runs the plan, and wraps the
// history that survives in a FusedNode. If the thread is recording already, the
// body just joins that recording.
class CompiledFunction : public std::enable_shared_from_this<CompiledFunction> {
 public:
  // `arguments` has a null for each one that is not a tensor.
  void call(std::span<const Tensor* const> arguments,
            absl::FunctionRef<void()> body);
  void backward_pass(absl::FunctionRef<void()> share);
  void fuse(absl::FunctionRef<void()> work);

  const PlanCache& cache() const { return cache_; }
  CallReport last_call() const;

 private:
  enum class Origin : uint8_t { kCall, kBackwardPass, kFusedWork };

  void run(Origin origin, std::span<const Tensor* const> arguments,
           absl::FunctionRef<void()> body);
  void wrap(Origin origin, SurvivingTape tape);

  PlanCache cache_;
  mutable std::mutex mutex_;
  CallReport last_call_;
};

}  // namespace tandem::internal::compiler
