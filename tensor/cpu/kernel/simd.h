// Vectorized work on blocks. The best version that the processor can run is
// chosen at run time. Each finder returns null if it has none for the op.
#pragma once

#include <cstdint>

#include "tensor/cpu/kernel/block_ops.h"

namespace tandem::internal::cpu {

// The floats in a vector: 16 with AVX-512, 8 with AVX2, and otherwise fewer.
int simd_lanes();

// Ops on float32 operands, kWhere, and the cast from bool to float32.
BlockFn find_simd_op(Op op, DType first);

// The float32 power, within 0.501 units in the last place.
BlockFn find_simd_pow();

// Logarithms, sines and the like, on float32 or float64.
BlockFn find_simd_function(Op op, DType dtype);

// The same ops on float64 as on float32, but for those functions.
BlockFn find_simd_double_op(Op op, DType first);

// Ops on integers and bools, which make masks, indices and random counters,
// and a few conversions.
BlockFn find_simd_exact_op(Op op, DType dtype, DType first);

// Random draws of float32.
BlockFn find_simd_draw(Op op);

// The next two fill a contiguous [rows, columns] block of scratch memory. They
// store whole vectors, and may write this many bytes beyond the block.
inline constexpr int64_t kFillOverrun = 64;

// to[row, column] = from[row * stride], for elements of 4 bytes.
void simd_spread(const void* from, int64_t stride, int64_t rows,
                 int64_t columns, void* to);

// to[row, column] = first + row * row_stride + column * column_stride
void simd_enumerate(int64_t first, int64_t row_stride, int64_t column_stride,
                    int64_t rows, int64_t columns, int64_t* to);

// The rest reduce a contiguous [rows, columns] block.
// sums[row * stride] += values[row, column], for floats or doubles.
template <class T>
void simd_sum_rows(const T* values, int64_t rows, int64_t columns, double* sums,
                   int64_t stride);

// sums[column] += values[row, column]
template <class T>
void simd_sum_columns(const T* values, int64_t rows, int64_t columns,
                      double* sums);

// The same two for the squares of floats.
void simd_square_rows(const float* values, int64_t rows, int64_t columns,
                      double* sums, int64_t stride);
void simd_square_columns(const float* values, int64_t rows, int64_t columns,
                         double* sums);

// Row and column maxima, likewise. NaN beats every value, and 0 beats -0.
template <class T>
void simd_max_rows(const T* values, int64_t rows, int64_t columns, T* maxima,
                   int64_t stride);
template <class T>
void simd_max_columns(const T* values, int64_t rows, int64_t columns,
                      T* maxima);

}  // namespace tandem::internal::cpu
