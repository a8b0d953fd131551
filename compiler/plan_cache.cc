#include "compiler/plan_cache.h"

#include <algorithm>
#include <exception>
#include <optional>

#include "tensor/fail.h"
#include "tensor/out_of_memory.h"
#include "tensor/warnings.h"

namespace tandem::internal::compiler {

void PlanCache::run(Trace trace, const char* origin) {
  if (trace.op_count() == 0) {
    return;
  }
  bool compiled = false;
  std::shared_ptr<const Plan> plan;
  std::optional<Plan::Failure> failure;
  try {
    using_host_memory("a compiled call", [&] {
      const Key& key = trace.close();
      plan = plans_.find_or_make(key, [&] {
        compiled = true;
        return std::make_shared<Plan>(decode_graph(key), origin);
      });
      failure = plan->run(trace.buffers(), trace.immediates());
      if (failure) {
        std::rethrow_exception(failure->error);
      }
    });
  } catch (const std::exception& error) {
    trace.fail(error.what(), failure && failure->at_check);
    throw;
  }
  trace.deliver();
  const std::lock_guard lock(mutex_);
  stats_.compilations += compiled ? 1 : 0;
  recent_misses_ |= compiled ? 1 : 0;
  stats_.recorded_ops += trace.op_count();
  stats_.kernel_launches += std::ssize(plan->schedule().tasks);
}

size_t PlanCache::weigh(const Key& key, const Plan& plan) {
  return std::max(key.size() * sizeof(key[0]) + plan.bytes(),
                  kMaxBytes / kCapacity);
}

void PlanCache::count_call() {
  std::unique_lock lock(mutex_);
  if (const size_t misses = recent_misses_.count();
      misses >= recent_misses_.size() / 2) {
    const int64_t calls =
        std::min<int64_t>(stats_.calls, recent_misses_.size());
    recent_misses_.reset();
    lock.unlock();
    warn("compile: recompiling",
         concat("compile: a function keeps recompiling: ", misses,
                " of its last ", calls,
                " calls needed a new plan, which can cost more than it saves. "
                "Each shape, branch and loop length has its own: pad them to a "
                "few sizes, or compile the body of the loop. See explain()"));
    lock.lock();
  }
  recent_misses_ <<= 1;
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
