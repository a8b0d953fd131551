// Passes over the values of an operand, on one thread, for winograd_guard.cc.
#pragma once

#include <cstdint>

namespace tandem::internal::cpu {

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

}  // namespace tandem::internal::cpu
