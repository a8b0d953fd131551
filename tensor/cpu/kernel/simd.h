// Vectorized block functions. The best version that the processor can run is
// chosen at run time. Each finder returns null if it has none for the op.
#pragma once

#include "tensor/cpu/kernel/block_ops.h"

namespace tandem::internal::cpu {

// The floats in a vector: 16 with AVX-512, 8 with AVX2, and otherwise fewer.
int simd_lanes();

// Ops from float32, and kWhere and the conversion of bools to it.
BlockFn find_simd_op(Op op, DType first);

// The float32 power, within 0.501 units in the last place.
BlockFn find_simd_pow();

// Ops on integers and bools, which make masks, indices and random counters,
// and the few on float64 that batch norm needs.
BlockFn find_simd_integer_op(Op op, DType dtype, DType first);

// Random draws of float32.
BlockFn find_simd_draw(Op op);

}  // namespace tandem::internal::cpu
