// Sums and maxima over blocks. Each thread folds its blocks into partial
// results of its own, and those are combined in thread order, so timing never
// changes a result. Floats sum as doubles, which is accurate enough that the
// order seldom does either.
#pragma once

#include <cstddef>
#include <cstdint>

#include "tensor/cpu/blocking.h"
#include "tensor/dtype.h"
#include "tensor/op.h"

namespace tandem::internal::cpu {

// The functions for one op and type.
struct Reduction {
  static constexpr int64_t kPartialSize =
      8;  // Bytes for each element, at most.

  static Reduction find(Op op, DType dtype);

  void (*start)(void* partial, int64_t size);
  void (*fold)(const void* values, Block block, const Placement& placement,
               int64_t offset, void* partial);
  // `parts` partial results lie `spacing` bytes apart.
  void (*finish)(const std::byte* partials, int parts, int64_t spacing,
                 int64_t size, void* out);
};

}  // namespace tandem::internal::cpu
