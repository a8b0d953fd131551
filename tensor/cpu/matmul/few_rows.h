// A few rows times a matrix, as in decoding one token, or a matrix times a few
// columns. It reads the matrix once, in its own type, and sums in float32 or
// float64. For the floating types other than float32, which has blocked.h.
#pragma once

#include <memory>

#include "tensor/runtime/backend.h"

namespace tandem::internal::cpu {

bool has_few_rows(const OpSpec& matmul);
std::unique_ptr<Executable> prepare_few_rows(const OpSpec& matmul);

}  // namespace tandem::internal::cpu
