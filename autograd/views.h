// What the ops that make views share.
#pragma once

#include <cstddef>
#include <cstdint>

#include "autograd/tensor.h"
#include "tensor/array.h"

namespace tandem::internal {

// Wraps `array`, which was cut from `input`, as a view of that. One made under
// no-grad is detached: it does not follow its base's history.
Tensor link_view(const Tensor& input, Array array);

// As wrap_dim, but it refuses a 0-d shape.
size_t existing_dim(const char* op, int64_t dim, const Shape& shape);

}  // namespace tandem::internal
