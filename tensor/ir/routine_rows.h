// The routines that can be stages of a group of kernels that goes row by row.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "tensor/ir/op_spec.h"

namespace tandem::internal {

// A way to compute a routine a few rows at a time, about as quickly as whole.
struct RowCut {
  // A result that all rows share is their sum. Its terms come in another order
  // than when it is computed whole. Any other result has the same bits.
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
