// Vectorized float32 loops. The best version that the processor can run is
// chosen at run time.
#pragma once

#include "tensor/cpu/kernel/block_ops.h"

namespace tandem::internal::cpu {

// Null if the op has no vectorized version.
BlockFn find_simd_op(Op op, DType first);

// a * b + c, rounded twice so that it equals the two ops that it stands for.
BlockFn find_simd_mul_add();

}  // namespace tandem::internal::cpu
