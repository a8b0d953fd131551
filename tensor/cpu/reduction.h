// Sums and maxima over blocks. Each thread reduces its blocks into partial
// results of its own, and those are combined in thread order, so the result
// depends on the number of threads but not on their timing. Floats sum into
// doubles.
#pragma once

#include <cstdint>

#include "tensor/cpu/block_ops.h"
#include "tensor/cpu/blocking.h"

namespace tandem::internal::cpu {

// The functions for one op and type.
struct Reduction {
  static constexpr int64_t kPartialSize =
      8;  // Bytes for each element, at most.

  static Reduction find(Op op, DType dtype);

  BlockFn combine;
  void (*start)(void* partial, int64_t size);
  void (*fold)(const void* values, Block block, const Placement& placement,
               int64_t offset, void* partial);
  // `parts` partial results lie `spacing` bytes apart.
  void (*finish)(const std::byte* partials, int parts, int64_t spacing,
                 int64_t size, void* out);
};

// One thread's share of a reduction. Folding a block is slower than combining
// two, so blocks bound for the same place are first combined in `scratch`.
class Accumulator {
 public:
  Accumulator(const Reduction& reduction, const Placement& placement,
              void* partial, void* scratch)
      : reduction_(reduction),
        placement_(placement),
        partial_(partial),
        scratch_(scratch) {}

  void add(const void* values, Block block, int64_t offset);
  void flush();

 private:
  const Reduction& reduction_;
  const Placement& placement_;
  void* partial_;
  void* scratch_;
  Block block_;
  int64_t offset_ = 0;
  int held_ = 0;
};

}  // namespace tandem::internal::cpu
