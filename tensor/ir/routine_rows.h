// The routines that can head a group of kernels, which then is their epilogue.
#pragma once

#include <cstdint>

#include "tensor/ir/op_spec.h"

namespace tandem::internal {

// Into how many stretches of memory the CPU can cut a routine's result, and
// compute a few at a time: as quickly, and with the same bits. Else 0.
int64_t independent_rows(const OpSpec& routine);

}  // namespace tandem::internal
