// How a sweep's loops are spread over threads.
//
// A sweep's reduced loops are flattened into one index, and its other (*kept*)
// loops into another. The index with the innermost loop runs along a block's x,
// so that accesses coalesce, and the other along its y. The grid's x covers the
// kept loops. Its y *splits* a long reduction across blocks.
#pragma once

#include <cstdint>

#include "cuda/codegen/lanes.h"
#include "cuda/runtime/launch.h"

namespace tandem::internal::cuda {

// The largest grid.x for which a split reduction can finish in one launch. Each
// column of the grid needs an arrival counter in the kernel's module.
inline constexpr int64_t kMaxCombiningBlocks = 512;

struct Tiling {
  // If `multiprocessors` is 0, a reduction is never split.
  Tiling(const Kernel& kernel, Lanes lanes, int multiprocessors);

  // A tiling with full blocks and no split, for a stage of a shared launch. If
  // it is in a chain, each block has one of so many `parts` of the kept loops.
  static Tiling of_stage(const Kernel& kernel, Lanes lanes, int64_t parts = 0);

  // The block's size along the reduced loops, and along the kept loops.
  int64_t reducing() const { return along_rows ? block.x : block.y; }
  int64_t keeping() const { return along_rows ? block.y : block.x; }

  // Whether each row's packs start at an aligned address, before the row if
  // need be. Not where a lane has to stay in one column for a reduction.
  bool shifts_packs() const {
    return lanes.ragged && (along_rows || reductions == 0);
  }

  // Whether a reduction is split into so few parts that its last block can soon
  // combine them.
  bool can_combine_itself() const;

  Lanes lanes;
  Shape kept, reduced;  // Loop numbers, outermost first.
  int reductions = 0;   // Outputs that reduce.
  bool along_rows;      // Whether the innermost loop is reduced.
  int64_t results = 1;  // Elements in each reduction's output.
  Shape trips;          // Of each loop. The innermost takes a pack in each.
  int64_t kept_trips = 1, reduced_trips = 1;
  Extent grid, block;
};

}  // namespace tandem::internal::cuda
