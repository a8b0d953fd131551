// The recorder of one compiled call, or of a FusedNode's part of a backward
// pass. It fills a `PendingTrace`, and starts a new one after each graph break.
#pragma once

#include <cstdint>
#include <utility>

#include "compiler/record/pending_trace.h"
#include "compiler/run/plan_cache.h"
#include "tensor/runtime/recorder.h"
#include "tensor/runtime/thread_state.h"

namespace tandem::internal::compiler {

class Recording final : public Recorder {
 public:
  // Budgets, which bound what a long loop inside a call can pile up. Passing
  // one is a graph break.
  static constexpr int64_t kMaxOps = 50'000;
  static constexpr int64_t kMaxPinnedBytes = 256 << 20;

  // `origin` is a literal, as in Plan.
  Recording(PlanCache& cache, const char* origin);

  // This thread's recorder, if that is one of these.
  static Recording* current() {
    // `recompute` must see every op, so nothing is spliced in past it.
    return this_thread.recompute_tracer == nullptr
               ? dynamic_cast<Recording*>(current_recorder())
               : nullptr;
  }

  PlanCache& cache() const { return cache_; }

  void record(const OpCall& call) override;
  void interrupt(const char* reason) override;
  void undo_if_lost(const std::shared_ptr<Storage>& storage,
                    absl::AnyInvocable<void()>&& undo) override {
    trace_.undo_if_lost(storage, std::move(undo));
  }

  const PendingTrace& pending() const { return trace_; }

  // Counts an event that no excerpt may span. `what` is a literal.
  void disturb(const char* what) {
    ++disturbances_;
    last_disturbance_ = what;
  }
  int64_t disturbances() const { return disturbances_; }
  const char* last_disturbance() const { return last_disturbance_; }

  // Records what the excerpt's code would, and returns its results.
  RecycledVector<Array> splice(const Excerpt& excerpt,
                               const Arguments& arguments);

  // Runs what has been recorded, and starts afresh.
  void run();

 private:
  void keep_budgets();

  PlanCache& cache_;
  const char* origin_;
  PendingTrace trace_;
  int64_t disturbances_ = 0;
  const char* last_disturbance_ = nullptr;
  int64_t audited_bytes_ = 0;
  int64_t spliced_ops_ = 0;
};

}  // namespace tandem::internal::compiler
