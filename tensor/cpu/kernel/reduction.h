// Sums and maxima over blocks. Threads fold their blocks into copies of the
// partial results, which are combined in order, so timing never changes a
// result. Floats sum as doubles, which is accurate enough that the order seldom
// does either.
#pragma once

#include <cstddef>
#include <cstdint>

#include "tensor/cpu/kernel/blocking.h"
#include "tensor/dtype.h"
#include "tensor/ir/op.h"

namespace tandem::internal::cpu {

// The functions for one op and type.
struct Reduction {
  static constexpr int64_t kPartialSize = 8;  // Max bytes per partial result.

  static Reduction find(Op op, DType dtype);
  // A float64 sum that reads float32 values, and may square them.
  static Reduction widening_sum(bool squares);

  // `start` and `finish` act on the elements [begin, end) of the result.
  void (*start)(void* partial, int64_t begin, int64_t end);
  void (*fold)(const void* values, Block block, const Placement& placement,
               int64_t offset, void* partial);
  // Combines `copies` arrays of partial results, `spacing` bytes apart.
  void (*finish)(const std::byte* partials, int copies, int64_t spacing,
                 int64_t begin, int64_t end, void* out);
};

}  // namespace tandem::internal::cpu
