// What `compile` can be told:
//
//   auto step = compile(f, {.enabled = !debugging});
#pragma once

#include <cstdint>

namespace tandem {

struct CompileOptions {
  bool enabled = true;  // If not, a call just calls `f`.

  // The cache keeps the plans used last, within both of these. The bytes are an
  // estimate of host memory, and the newest plan is kept whatever it takes.
  int64_t max_plans = 128;
  int64_t max_cache_bytes = 256 << 20;

  // Compiling pays only if plans are used again. Once more than this many calls
  // have needed a new one, with few hits between them, calls run eagerly until
  // their ops begin to repeat.
  int64_t patience = 16;

  // If not, the compiler runs only the passes that it needs, and none of those
  // that save more time or memory. Results are the same, except that no sum is
  // reordered. A compiled function that runs inside another follows the outer.
  bool tuning = true;
};

}  // namespace tandem
