// How a sweep's loops are spread over threads.
//
// The loops that a sweep reduces are numbered together, and so are those that
// it keeps. Whichever has the innermost loop runs along a block's x, so that
// neighbouring threads touch neighbouring memory, and the other along its y.
// The grid's x covers the kept loops. Its y *splits* a long reduction.
#pragma once

#include <cstdint>
#include <span>

#include "cuda/codegen/sweeps.h"
#include "cuda/runtime/launch.h"

namespace tandem::internal::cuda {

// The most blocks along x that may combine their own splits. Each of them has a
// counter in its kernel's module.
inline constexpr int64_t kMaxCombiningBlocks = 512;

struct Tiling {
  // With no `multiprocessors`, a reduction is never split.
  Tiling(const Kernel& kernel, int width, int multiprocessors);

  // The same with a full block and no split, for a stage of a shared launch.
  static Tiling of_stage(const Kernel& kernel, int width);

  // The threads of a block that share a reduction, and the groups of those.
  int64_t reducing() const { return along_rows ? block.x : block.y; }
  int64_t keeping() const { return along_rows ? block.y : block.x; }

  // Whether a reduction is split into so few parts that its last block can soon
  // combine them.
  bool can_combine_itself() const;

  int width;            // Elements of the innermost loop that a thread takes.
  Shape kept, reduced;  // Loop numbers, outermost first.
  int reductions = 0;   // Outputs that reduce.
  bool along_rows;      // Whether the innermost loop is reduced.
  int64_t results;      // Of each reduction.
  int64_t kept_trips, reduced_trips;  // Counting `width` elements as one.
  Extent grid, block;
};

// How many elements a thread can take at once: 16 bytes of the largest
// operand's, but at most four. 1 if the sizes or strides forbid that.
int widest(const Sweep& sweep);

// Whether the addresses allow that width too.
bool is_aligned(const Sweep& sweep, int width, std::span<void* const> pointers);

}  // namespace tandem::internal::cuda
