// Vectorized ways to fill a contiguous [rows, columns] block of scratch memory.
#pragma once

#include <cstdint>

namespace tandem::internal::cpu {

// They store whole vectors, and may write this many bytes beyond the block.
inline constexpr int64_t kFillOverrun = 64;

// to[row, column] = from[row * stride], for elements of 4 bytes.
void simd_spread(const void* from, int64_t stride, int64_t rows,
                 int64_t columns, void* to);

// to[row, column] = first + row * row_stride + column * column_stride
void simd_enumerate(int64_t first, int64_t row_stride, int64_t column_stride,
                    int64_t rows, int64_t columns, int64_t* to);

}  // namespace tandem::internal::cpu
