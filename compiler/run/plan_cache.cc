#include "compiler/run/plan_cache.h"

#include <exception>
#include <optional>

#include "tensor/core/out_of_memory.h"

namespace tandem::internal::compiler {

PlanCache::PlanCache(const CompileOptions& options)
    : tuning_(options.tuning),
      plans_(options.max_cache_bytes - 4 * side_budget(options),
             weigh_with_key<Plan>, options.max_plans),
      excerpts_(side_budget(options), weigh_with_key<Excerpt>),
      executables_(side_budget(options)) {
  last_sizes_.reserve(2);  // A call and a backward pass: `run` must not throw.
}

void PlanCache::run(PendingTrace trace, const char* origin,
                    int64_t spliced_ops) {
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
        return std::make_shared<Plan>(decode_graph(key), origin, tuning_,
                                      executables_);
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
  if (compiled) {
    ++stats_.compilations;
    compiled_ops_ += trace.op_count();
    compiled_arithmetic_ += plan->arithmetic();
  }
  stats_.spliced_ops += spliced_ops;
  stats_.recorded_ops += trace.op_count();
  stats_.kernel_launches += std::ssize(plan->schedule().tasks);
  std::erase_if(last_sizes_,
                [&](const auto& entry) { return entry.first == origin; });
  last_sizes_.emplace_back(origin, trace.sizes());
}

PendingTrace::Sizes PlanCache::last_sizes(const char* origin) const {
  const std::lock_guard lock(mutex_);
  for (const auto& [from, sizes] : last_sizes_) {
    if (from == origin) {
      return sizes;
    }
  }
  return {};
}

Compilations PlanCache::count_call() {
  const std::lock_guard lock(mutex_);
  ++stats_.calls;
  return {stats_.compilations, compiled_ops_, compiled_arithmetic_};
}

void PlanCache::count_outcome(SpliceOutcome outcome) {
  const std::lock_guard lock(mutex_);
  for (auto& [known, count] : outcomes_) {
    if (known.work == outcome.work && known.obstacle == outcome.obstacle) {
      ++count;
      return;
    }
  }
  outcomes_.emplace_back(outcome, 1);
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

std::map<std::pair<std::string, std::string>, int64_t> PlanCache::outcomes()
    const {
  const std::lock_guard lock(mutex_);
  std::map<std::pair<std::string, std::string>, int64_t> all;
  for (const auto& [outcome, count] : outcomes_) {
    all[{outcome.work, outcome.obstacle != nullptr ? outcome.obstacle : ""}] +=
        count;
  }
  return all;
}

}  // namespace tandem::internal::compiler
