// A routine that gives its result a few rows at a time, on one thread, so that
// the kernels after it find them in a cache. `independent_rows` says which
// routines can, and what their rows are.
#pragma once

#include <cstdint>

namespace tandem::internal::cpu {

class RowSource {
 public:
  struct Needs {
    int64_t cost;           // Of all its rows, as `count_parts` takes it.
    int64_t scratch_bytes;  // For each thread.
    int64_t row_multiple;   // It is quickest on a multiple of this many rows.
  };

  virtual ~RowSource() = default;

  virtual Needs needs() const = 0;

  // Each thread calls this once, before it asks for rows.
  virtual void start(const void* weights, void* scratch) const = 0;

  // Writes rows [first, first + count) to `to`.
  virtual void run(const void* input, void* scratch, int64_t first,
                   int64_t count, void* to) const = 0;
};

}  // namespace tandem::internal::cpu
