// The recorder of one compiled call, or of a FusedNode's share of a backward
// pass. It fills a `Trace`, and starts a new one after each graph break.
#pragma once

#include <cstdint>

#include "compiler/plan_cache.h"
#include "compiler/record/input_copies.h"
#include "compiler/record/trace.h"
#include "tensor/runtime/recorder.h"

namespace tandem::internal::compiler {

class Recording final : public Recorder {
 public:
  // Budgets, which bound what a long loop inside a call can pile up. Passing
  // one is a graph break.
  static constexpr int64_t kMaxOps = 50'000;
  static constexpr int64_t kMaxPinnedBytes = 256 << 20;

  Recording(PlanCache& cache, const char* origin)
      : cache_(cache), origin_(origin) {}

  void record(const OpCall& call) override;
  void interrupt(const char* reason) override;
  void undo_if_lost(const std::shared_ptr<Storage>& storage,
                    const std::function<void()>& undo) override {
    trace_.undo_if_lost(storage, undo);
  }

  // Runs what has been recorded, and starts afresh.
  void run();

 private:
  PlanCache& cache_;
  const char* origin_;
  Trace trace_;
  InputCopies copies_;
  int64_t audited_bytes_ = 0;
};

}  // namespace tandem::internal::compiler
