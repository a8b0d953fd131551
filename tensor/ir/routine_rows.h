// The routines that can be stages of a group of kernels that goes row by row.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "tensor/ir/op_spec.h"

namespace tandem::internal {

// Threads share whole rows, so there must be enough to share evenly.
inline constexpr int64_t kMinRows = 16;
// Longer rows would not fit in the second-level cache.
inline constexpr int64_t kMaxRowElements = 1 << 17;
// Every few rows pass over all the weights of a group's routines, so those must
// stay in that cache too.
inline constexpr int64_t kMaxWeightElements = 1 << 16;
// A routine reads a smaller input about as quickly from wherever it lies.
inline constexpr int64_t kMinUncachedElements = 1 << 19;

// A way to compute a routine a few rows at a time, about as quickly as whole.
struct RowCut {
  // A result that all rows share is their sum, in double. The CPU computes it
  // so even outside a group, so that a cut never changes a result's bits.
  bool sums() const { return steps[2] == 0; }

  int64_t rows;
  // For both inputs and the result, the elements from one row to the next, or 0
  // if the rows share all of it.
  std::array<int64_t, 3> steps;
  bool by_images = false;  // Each row is the routine on a batch of one.
};

// Those that the CPU has for the routine, with the most rows first.
std::vector<RowCut> row_cuts(const OpSpec& routine);

// The one that a group of `rows` rows uses: the last that has a multiple.
RowCut cut_for(const OpSpec& routine, int64_t rows);

}  // namespace tandem::internal
