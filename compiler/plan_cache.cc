#include "compiler/plan_cache.h"

#include <exception>

namespace tandem::internal::compiler {

void PlanCache::run(Trace trace, const char* origin) {
  if (trace.op_count() == 0) {
    return;
  }
  const Words& key = trace.close();
  bool compiled = false;
  std::shared_ptr<const Plan> plan;
  try {
    plan = plans_.find_or_make(key, [&] {
      compiled = true;
      return std::make_shared<Plan>(decode_graph(key), origin);
    });
    plan->run(trace.buffers(), trace.arguments());
  } catch (const std::exception& error) {
    trace.fail(error.what());
    throw;
  }
  trace.deliver();
  const std::lock_guard lock(mutex_);
  stats_.compilations += compiled ? 1 : 0;
  stats_.recorded_ops += trace.op_count();
  stats_.kernel_launches += std::ssize(plan->schedule().steps);
}

void PlanCache::count_call() {
  const std::lock_guard lock(mutex_);
  ++stats_.calls;
}

void PlanCache::count_break(const char* reason) {
  const std::lock_guard lock(mutex_);
  ++stats_.graph_breaks;
  ++breaks_[reason];
}

CompileStats PlanCache::stats() const {
  const std::lock_guard lock(mutex_);
  return stats_;
}

std::map<std::string, int64_t> PlanCache::breaks() const {
  const std::lock_guard lock(mutex_);
  return breaks_;
}

}  // namespace tandem::internal::compiler
