// Vectorized block functions. The best version that the processor can run is
// chosen at run time. Each finder returns null if it has none for the op.
#pragma once

#include "tensor/cpu/kernel/block_ops.h"

namespace tandem::internal::cpu {

// Ops from float32, and kWhere and the conversion of bools to it.
BlockFn find_simd_op(Op op, DType first);

// Two float32 ops in one sweep: second(first(a, b), c), or with `swapped`,
// second(c, first(a, b)). Each rounds as it does alone.
BlockFn find_simd_pair(Op first, Op second, bool swapped);

// The float32 power, within 0.501 units in the last place.
BlockFn find_simd_pow();

// Ops on integers and bools, which make masks, indices and random counters.
BlockFn find_simd_integer_op(Op op, DType dtype, DType first);

// Random draws of float32.
BlockFn find_simd_draw(Op op);

}  // namespace tandem::internal::cpu
