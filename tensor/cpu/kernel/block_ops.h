// Each pointwise primitive as a function over a block of contiguous values.
#pragma once

#include <cstdint>

#include "tensor/dtype.h"
#include "tensor/ir/op.h"

namespace tandem::internal::cpu {

// A *uniform* operand, such as a scalar, has one value throughout the block. At
// most this many copies of it are read, so it takes little of the cache.
inline constexpr int64_t kUniformCopies = 64;

// `out` may alias an operand. Operands that the op does not take are ignored.
// Bits 0, 1 and 2 of `uniform` say whether a, b and c are uniform.
using BlockFn = void (*)(int64_t count, void* out, const void* a, const void* b,
                         const void* c, unsigned uniform);

// `first` is the type of the first operand, which matters to kCopy.
BlockFn find_block_op(Op op, DType dtype, DType first);

}  // namespace tandem::internal::cpu
