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
};

}  // namespace tandem
