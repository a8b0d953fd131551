// Vectorized float32 loops. The best version that the processor can run is
// chosen at run time.
#pragma once

#include <cstdint>

#include "tensor/cpu/block_ops.h"

namespace tandem::internal::cpu {

// Null if the op has no vectorized version.
BlockFn find_simd_op(Op op, DType first);

// a * b + c, rounded twice so that it equals the two ops that it stands for.
BlockFn find_simd_mul_add();

double simd_sum(const float* values, int64_t count);
void simd_add_to(double* sums, const float* values, int64_t count);

}  // namespace tandem::internal::cpu
