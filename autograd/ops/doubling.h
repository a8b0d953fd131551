// Hillis and Steele's scan, for an associative op that kScan does not cover.
#pragma once

#include <array>
#include <cstdint>

#include "autograd/ops.h"

namespace tandem::internal {

// Each element becomes the combination of all up to it along `dim`, in log2
// rounds. An element has kParts parts, and `combine(earlier, later)` takes and
// gives arrays of them.
template <size_t kParts, class Combine>
std::array<Tensor, kParts> scan_with(std::array<Tensor, kParts> parts,
                                     int64_t dim, Combine combine) {
  const int64_t size = parts[0].dim() == 0 ? 1 : parts[0].size(dim);
  for (int64_t gap = 1; gap < size; gap *= 2) {
    std::array<Tensor, kParts> earlier, later;
    for (size_t i = 0; i < kParts; ++i) {
      earlier[i] = parts[i].narrow(dim, 0, size - gap);
      later[i] = parts[i].narrow(dim, gap, size - gap);
    }
    const std::array<Tensor, kParts> joined = combine(earlier, later);
    for (size_t i = 0; i < kParts; ++i) {
      parts[i] = cat({parts[i].narrow(dim, 0, gap), joined[i]}, dim);
    }
  }
  return parts;
}

}  // namespace tandem::internal
