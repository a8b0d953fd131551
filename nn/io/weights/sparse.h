// Makes PyTorch's sparse tensors dense. Each function throws an Error if the
// parts do not fit together, or an index lies outside `shape`, which must not
// be empty.
#pragma once

#include "autograd/tensor.h"

namespace tandem::internal {

// The COO layout: `indices` is [sparse dimensions, count], and `values` is
// [count, dense dimensions...]. Values with equal indices add up.
Tensor dense_from_coordinates(const Tensor& indices, const Tensor& values,
                              const Shape& shape);

// The CSR, CSC, BSR and BSC layouts. `starts` is [batch..., lines + 1], and
// says where each row or column begins in `places`, which is [batch..., count].
// `values` is [batch..., count, a block's two sizes if any, dense...].
Tensor dense_from_compressed(const Tensor& starts, const Tensor& places,
                             const Tensor& values, const Shape& shape,
                             bool by_columns, bool has_blocks);

}  // namespace tandem::internal
