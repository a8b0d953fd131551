// The plans and excerpts of one compiled function, and the count of what they
// have done. Thread-safe.
#pragma once

#include <cstdint>
#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "compiler/options.h"
#include "compiler/record/excerpt.h"
#include "compiler/record/pending_trace.h"
#include "compiler/run/plan.h"
#include "compiler/stats.h"
#include "tensor/runtime/lru_cache.h"

namespace tandem::internal::compiler {

// Whether a backward pass or an optimizer's update was spliced in, for
// `explain`. Both are literals, and the obstacle is null if it was.
struct SpliceOutcome {
  static constexpr const char* kFirst = "it was the first of its kind";

  const char* work;
  const char* obstacle;
};

// The part of the budget that each cache of things other than plans may take.
inline size_t side_budget(const CompileOptions& options) {
  return options.max_cache_bytes / 16;
}

template <class T>
size_t weigh_with_key(const Key& key, const T& value) {
  return key.size() * sizeof key[0] + value.bytes();
}

// Caches what `make` returns, if there is the memory. The work that it stands
// for has been done, and so must not fail now.
template <class T, class Make>
void remember(LruCache<T>& cache, const Key& key, Make make) {
  try {
    cache.insert(key, std::make_shared<T>(make()));
  } catch (const std::exception&) {
    return;
  }
}

// Totals over the plans that have been compiled.
struct Compilations {
  int64_t count = 0, ops = 0;
  double arithmetic = 0;  // As in Plan.
};

class PlanCache {
 public:
  explicit PlanCache(const CompileOptions& options);

  // Closes the trace and runs its plan, compiled first if it is new. If that
  // throws, storages keep the values that it had got to: see
  // PendingTrace::fail.
  void run(PendingTrace trace, const char* origin, int64_t spliced_ops);

  // Of the last trace with this origin.
  PendingTrace::Sizes last_sizes(const char* origin) const;

  LruCache<Excerpt>& excerpts() { return excerpts_; }

  // Returns the compilations so far.
  Compilations count_call();
  void count_break(const char* reason);
  void count_outcome(SpliceOutcome outcome);

  CompileStats stats() const;
  std::map<std::string, int64_t> breaks() const;  // How many, by reason.
  // How many, by work and obstacle, which is empty for none.
  std::map<std::pair<std::string, std::string>, int64_t> outcomes() const;

  // The one used longest ago first.
  std::vector<std::shared_ptr<const Plan>> plans() const {
    return plans_.values();
  }

 private:
  bool tuning_;
  LruCache<Plan> plans_;
  LruCache<Excerpt> excerpts_;
  ExecutableCache executables_;
  mutable std::mutex mutex_;
  CompileStats stats_;
  int64_t compiled_ops_ = 0;
  double compiled_arithmetic_ = 0;
  std::map<std::string, int64_t> breaks_;
  RecycledVector<std::pair<SpliceOutcome, int64_t>> outcomes_;
  RecycledVector<std::pair<const char*, PendingTrace::Sizes>> last_sizes_;
};

}  // namespace tandem::internal::compiler
