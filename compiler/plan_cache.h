// The plans of one compiled function, and the count of what they have done.
// Thread-safe.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "compiler/plan.h"
#include "compiler/stats.h"
#include "compiler/trace.h"
#include "tensor/lru_cache.h"

namespace tandem::internal::compiler {

class PlanCache {
 public:
  static constexpr size_t kCapacity = 128;

  // Closes the trace and runs its plan, compiled first if it is new. If that
  // throws, the storages that it would have written are marked as failed.
  void run(Trace trace, const char* origin);

  void count_call();
  void count_break(const char* reason);

  CompileStats stats() const;
  std::map<std::string, int64_t> breaks() const;  // How many, by reason.

  // The one used longest ago first.
  std::vector<std::shared_ptr<const Plan>> plans() const {
    return plans_.values();
  }

 private:
  LruCache<Plan> plans_{kCapacity};
  mutable std::mutex mutex_;
  CompileStats stats_;
  std::map<std::string, int64_t> breaks_;
};

}  // namespace tandem::internal::compiler
