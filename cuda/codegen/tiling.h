// How a sweep's loops are spread over threads.
//
// A sweep's reduced loops are flattened into one index, and its other (*kept*)
// loops into another. The index with the innermost loop runs along a block's x,
// so that accesses coalesce, and the other along its y. The grid's x covers the
// kept loops. Its y *splits* a long reduction across blocks.
#pragma once

#include <cstdint>
#include <span>

#include "cuda/codegen/sweeps.h"
#include "cuda/runtime/launch.h"

namespace tandem::internal::cuda {

// The largest grid.x for which a split reduction can finish in one launch. Each
// column of the grid needs an arrival counter in the kernel's module.
inline constexpr int64_t kMaxCombiningBlocks = 512;

struct Tiling {
  // If `multiprocessors` is 0, a reduction is never split.
  Tiling(const Kernel& kernel, int width, int multiprocessors);

  // A tiling with full blocks and no split, for a stage of a shared launch.
  static Tiling of_stage(const Kernel& kernel, int width);

  // The block's size along the reduced loops, and along the kept loops.
  int64_t reducing() const { return along_rows ? block.x : block.y; }
  int64_t keeping() const { return along_rows ? block.y : block.x; }

  // Whether a reduction is split into so few parts that its last block can soon
  // combine them.
  bool can_combine_itself() const;

  int width;            // Elements of the innermost loop that a thread takes.
  Shape kept, reduced;  // Loop numbers, outermost first.
  int reductions = 0;   // Outputs that reduce.
  bool along_rows;      // Whether the innermost loop is reduced.
  int64_t results;      // Elements in each reduction's output.
  int64_t kept_trips, reduced_trips;  // Iterations, of `width` elements each.
  Extent grid, block;
};

// The vector width: as many elements of the widest contiguous operand as fit in
// 16 bytes, but at most four. 1 if the sizes or strides forbid that.
int widest(const Sweep& sweep);

// Whether the operands' addresses are aligned for vectors of `width` elements.
bool is_aligned(const Sweep& sweep, int width, std::span<void* const> pointers);

}  // namespace tandem::internal::cuda
