// The transforms of Winograd's F(4x4, 3x3), on one thread. They are written out
// for the places 0, 1, -1, 2, -2 and infinity, whose symmetry saves two thirds
// of the work of multiplying by their matrices.
#pragma once

#include <cstdint>

namespace tandem::internal::cpu {

// A square of 6x6 inputs, 4x4 outputs or 3x3 taps, or of their gradients.
enum class Square { kInputs, kOutputs, kTaps };

constexpr int64_t side_of(Square square) {
  return square == Square::kInputs ? 6 : square == Square::kOutputs ? 4 : 3;
}

inline constexpr int64_t kPoints3x3 = 36;

// Transforms `count` squares at once. `cells` has a pointer for each cell, row
// by row, to that many values. The points are `plane` apart, and have room for
// whole vectors.
void to_points(Square square, const float* const* cells, int64_t count,
               float* points, int64_t plane);

// The transpose of that, for outputs or taps.
void from_points(Square square, const float* points, int64_t plane,
                 int64_t count, float* const* cells);

}  // namespace tandem::internal::cpu
