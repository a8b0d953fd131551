// Vectorized reductions of a contiguous [rows, columns] block of floats.
#pragma once

#include <cstdint>

namespace tandem::internal::cpu {

// sums[row * stride] += values[row, column], for floats or doubles.
template <class T>
void simd_sum_rows(const T* values, int64_t rows, int64_t columns, double* sums,
                   int64_t stride);

// sums[column] += values[row, column]
template <class T>
void simd_sum_columns(const T* values, int64_t rows, int64_t columns,
                      double* sums);

// The same for maxima. NaN is the largest value, and 0 is larger than -0.
void simd_max_rows(const float* values, int64_t rows, int64_t columns,
                   float* maxima, int64_t stride);
void simd_max_columns(const float* values, int64_t rows, int64_t columns,
                      float* maxima);

}  // namespace tandem::internal::cpu
