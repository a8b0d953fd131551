// Vectorized sums of a contiguous [rows, columns] block of floats into doubles.
#pragma once

#include <cstdint>

namespace tandem::internal::cpu {

// sums[row * stride] += values[row, column]
void simd_sum_rows(const float* values, int64_t rows, int64_t columns,
                   double* sums, int64_t stride);

// sums[row * stride + column] += values[row, column]
void simd_sum_columns(const float* values, int64_t rows, int64_t columns,
                      double* sums, int64_t stride);

}  // namespace tandem::internal::cpu
