// The plans of one compiled function, and the count of what they have done.
// Thread-safe.
#pragma once

#include <bitset>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "compiler/plan.h"
#include "compiler/record/trace.h"
#include "compiler/stats.h"
#include "tensor/runtime/lru_cache.h"

namespace tandem::internal::compiler {

class PlanCache {
 public:
  // It keeps the plans used last, within both of these.
  static constexpr size_t kCapacity = 128;
  static constexpr size_t kMaxBytes = 256 << 20;

  // Closes the trace and runs its plan, compiled first if it is new. If that
  // throws, storages keep the values that it had got to: see Trace::fail.
  void run(Trace trace, const char* origin);

  // Warns if many of the calls before this one had to compile.
  void count_call();
  void count_break(const char* reason);

  CompileStats stats() const;
  std::map<std::string, int64_t> breaks() const;  // How many, by reason.

  // The one used longest ago first.
  std::vector<std::shared_ptr<const Plan>> plans() const {
    return plans_.values();
  }

 private:
  static size_t weigh(const Key& key, const Plan& plan);

  LruCache<Plan> plans_{kMaxBytes, weigh};
  mutable std::mutex mutex_;
  CompileStats stats_;
  std::bitset<32> recent_misses_;  // A bit for each call, the latest lowest.
  std::map<std::string, int64_t> breaks_;
};

}  // namespace tandem::internal::compiler
