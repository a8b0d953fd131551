// The inner loops of the convolutions, which Highway vectorizes.
#pragma once

#include <cstdint>
#include <span>

#include "tensor/cpu/matmul/panel.h"

namespace tandem::internal::cpu {

// The innermost loops of a depthwise convolution, on one thread.

// Pixels of one row that all use the same taps. Each is `channels` floats.
struct PixelRun {
  struct Tap {
    int64_t source;  // The offset of the first pixel's source for this tap.
    int64_t weight;  // The offset of its weights, which fill whole vectors.
  };

  std::span<const Tap> taps;
  int64_t count, channels;
  int64_t step, source_step;  // Pixel strides in `pixels` and in `sources`.
};

// pixel = the sum over taps of weight * source.
void sum_taps(const PixelRun& run, const float* sources, const float* weights,
              float* pixels);

// weight += the sum over pixels of pixel * source.
void sum_pixels(const PixelRun& run, const float* sources, const float* pixels,
                float* weights);

// Linear combinations of a few long rows, on one thread.

inline constexpr int64_t kMaxMixed = 8;

// to[rows, columns] = weights[rows, depth] from[depth, columns], or += that.
struct Mixture {
  StridedMatrix weights;
  int64_t rows, depth, columns;  // The depth is at most kMaxMixed.
  const float* from;
  int64_t from_stride;
  float* to;
  int64_t to_stride;
  bool accumulate = false;
};

void mix(const Mixture& mixture);

// Passes over the values of an operand, on one thread, for winograd_guard.cc.

// Writes the largest magnitude in each row. A NaN counts as infinity.
void find_peaks(const float* rows, int64_t count, int64_t width, float* peaks);

// Adds each column's sum of squares, and how many of its values are not zero.
void tally_columns(const float* rows, int64_t count, int64_t width,
                   float* squares, int32_t* nonzeros);

// Whether every value is a whole multiple of `unit`, a power of two. It stops
// at the first that is not.
bool are_multiples(const float* values, int64_t count, float unit);

// The first i from `first` on with 0 < |values[i]| <= factor * scales[i], or
// else `count`.
int64_t find_faint(const float* values, const float* scales, float factor,
                   int64_t first, int64_t count);

// The transforms of Winograd's F(4x4, 3x3), on one thread. They are written out
// for the interpolation points 0, 1, -1, 2, -2 and infinity, whose symmetry
// saves two thirds of the work of multiplying by their matrices.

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

// The transpose of `to_points`, for outputs or taps.
void from_points(Square square, const float* points, int64_t plane,
                 int64_t count, float* const* cells);

}  // namespace tandem::internal::cpu
