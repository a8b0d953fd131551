// Each pointwise primitive as a function over a block of contiguous values.
#pragma once

#include <cstdint>

#include "tensor/dtype.h"
#include "tensor/ir/op.h"

namespace tandem::internal::cpu {

// `out` may be one of the operands. Those that an op lacks are ignored.
using BlockFn = void (*)(int64_t count, void* out, const void* a, const void* b,
                         const void* c);

// `first` is the type of the first operand, which matters to kCopy.
BlockFn find_block_op(Op op, DType dtype, DType first);

}  // namespace tandem::internal::cpu
