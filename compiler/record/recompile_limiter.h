// Decides whether a function's calls are worth recording. Compiling small ops
// costs many times what running them eagerly does, so a function whose plans
// never repeat, as in decoding with a growing cache, should stop. A step with
// much arithmetic costs about as much as its compilation, so it may go on for
// longer, and gets a plan for each length of its batches. Thread-safe.
#pragma once

#include <cstdint>
#include <mutex>

#include "compiler/options.h"
#include "compiler/run/plan_cache.h"
#include "tensor/runtime/lru_cache.h"

namespace tandem::internal::compiler {

class RecompileLimiter {
 public:
  explicit RecompileLimiter(const CompileOptions& options);

  // Call it before each call, with the compilations so far. It warns when the
  // patience is used up.
  bool should_record(const Compilations& compilations);

  // Takes what a call that was not recorded added to `eager_fingerprint`.
  void note_eager_call(uint64_t fingerprint);

  int64_t eager_calls() const;

 private:
  void charge(const Compilations& compilations);

  mutable std::mutex mutex_;
  bool recording_ = true;
  Compilations compilations_;
  // A miss adds up to 1, and a hit takes some of the last miss away.
  double debt_ = 0, repayment_ = 0;
  int64_t calls_ = 0, misses_ = 0;  // Since the debt was last 0.
  bool warned_ = false;

  // Recording starts again after this many calls in a row that would have been
  // hits. Each time, both limits double. So a function with many recurring
  // shapes gets all its plans in the end, and one that only seems to repeat
  // wastes less and less.
  int64_t repeats_needed_ = 8;
  double max_debt_;
  int64_t repeats_ = 0;
  int64_t eager_calls_ = 0;
  LruCache<bool> fingerprints_;  // As many as the cache has plans.
};

}  // namespace tandem::internal::compiler
