// A routine that gives its result a few rows at a time, on one thread, so that
// it finds its inputs in a cache, and the next stage its result. A `RowCut`
// says what its rows are.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "tensor/runtime/backend.h"

namespace tandem::internal::cpu {

class RowSource {
 public:
  struct Needs {
    int64_t cost;           // Of all its rows, as `count_parts` takes it.
    int64_t scratch_bytes;  // For each thread.
    int64_t row_multiple;   // It is quickest on a multiple of this many rows.
  };

  // Both inputs and the result. One that is cut points at the first of the rows
  // in hand.
  using Operands = std::span<void* const, 3>;

  virtual ~RowSource() = default;

  virtual Needs needs() const = 0;

  // Each thread calls this once, before it asks for rows.
  virtual void start(const void* weights, void* scratch) const = 0;

  // Does rows [first, first + count). If the cut sums them, it adds them to the
  // doubles at the start of `scratch` instead of writing the result.
  virtual void run(Operands operands, void* scratch, int64_t first,
                   int64_t count) const = 0;
};

// For a cut by images. `backend` prepares the routine for a batch of one.
std::unique_ptr<RowSource> prepare_image_rows(const OpSpec& routine,
                                              const RowCut& cut,
                                              Backend& backend);

}  // namespace tandem::internal::cpu
