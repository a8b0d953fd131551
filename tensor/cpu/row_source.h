// A routine that computes its result a few rows at a time on one thread, so
// that data stays in cache between the stages of a kernel group. A `RowCut`
// defines the rows.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "tensor/runtime/backend.h"

namespace tandem::internal::cpu {

class RowSource {
 public:
  struct Needs {
    int64_t cost;           // For all rows, in the units of `count_parts`.
    int64_t scratch_bytes;  // For each thread.
    int64_t row_multiple;   // It is quickest on a multiple of this many rows.
  };

  // The two inputs and the result. An operand that is split by rows points at
  // row `first`.
  using Operands = std::span<void* const, 3>;

  virtual ~RowSource() = default;

  virtual Needs needs() const = 0;

  // Each thread calls this once, before it asks for rows.
  virtual void start(const void* weights, void* scratch) const = 0;

  // Computes rows [first, first + count). If `RowCut::sums()`, adds them to the
  // doubles at the start of `scratch` instead of writing the result.
  virtual void run(Operands operands, void* scratch, int64_t first,
                   int64_t count) const = 0;
};

// Runs `routine` one image at a time, prepared by `backend` for a batch of one.
std::unique_ptr<RowSource> prepare_image_rows(const OpSpec& routine,
                                              const RowCut& cut,
                                              Backend& backend);

}  // namespace tandem::internal::cpu
