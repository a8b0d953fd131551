// The state behind a `Compiled`. The fused nodes of its results share it, so
// those can outlive the function.
#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <string>

#include "absl/functional/function_ref.h"
#include "compiler/backward/fused_node.h"
#include "compiler/backward/tape_log.h"
#include "compiler/options.h"
#include "compiler/record/recompile_limiter.h"
#include "compiler/run/plan_cache.h"

namespace tandem::internal::compiler {

// Each of the three ways to run a body records it, runs the plan, and wraps the
// history that survives in a FusedNode. If the thread is recording already, the
// body just joins that recording.
class CompiledFunction : public std::enable_shared_from_this<CompiledFunction> {
 public:
  explicit CompiledFunction(const CompileOptions& options = {});

  // `arguments` has a null for each one that is not a tensor.
  void call(std::span<const Tensor* const> arguments,
            absl::FunctionRef<void()> body);
  void backward_pass(absl::FunctionRef<void()> pass);
  void fuse(absl::FunctionRef<void()> work);

  PlanCache& cache() { return cache_; }
  LruCache<TapeForm>& forms() { return forms_; }
  LruCache<BackwardPlan>& backward_plans() { return backward_plans_; }

  bool enabled() const { return enabled_; }
  int64_t eager_calls() const { return limiter_.eager_calls(); }
  CallReport last_call() const;  // That was recorded.

 private:
  enum class Origin : uint8_t { kCall, kBackwardPass, kFusedWork };

  void run(Origin origin, std::span<const Tensor* const> arguments,
           absl::FunctionRef<void()> body);

  const bool enabled_;
  PlanCache cache_;
  LruCache<TapeForm> forms_;
  LruCache<BackwardPlan> backward_plans_;
  RecompileLimiter limiter_;
  mutable std::mutex mutex_;
  CallReport last_call_;
};

// Describes it to people: its kernels and what each fused, the boundary and
// saved values of its last call, and the reasons for its graph breaks.
std::string explain(CompiledFunction& compiled);
std::string to_dot(CompiledFunction& compiled);  // The same, for Graphviz.

}  // namespace tandem::internal::compiler
