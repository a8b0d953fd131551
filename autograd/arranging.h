// Moving, joining and splitting dimensions, under NumPy's names.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <vector>

#include "autograd/tensor.h"

namespace tandem {

// A view with the dimensions `source` at `destination`, and the rest in order.
Tensor movedim(const Tensor& x, const Dims& source, const Dims& destination);

// A view without those of `dims` whose size is 1.
Tensor squeeze_dims(const Tensor& x, const Dims& dims);

// As repeat(), but missing counts at the front are 1.
Tensor tile(const Tensor& x, const Shape& counts);

// `k` quarter turns, from the first of `dims` towards the second.
Tensor rot90(const Tensor& x, int64_t k = 1, const Dims& dims = {0, 1});

// Views with sizes of 1 added: a vector becomes [1, N], and then [1, N, 1].
Tensor atleast_1d(const Tensor& x);
Tensor atleast_2d(const Tensor& x);
Tensor atleast_3d(const Tensor& x);

Tensor hstack(const Tensors& tensors);  // Along dimension 1, or 0 for vectors.
Tensor vstack(const Tensors& tensors);  // atleast_2d of each, along 0.
Tensor dstack(const Tensors& tensors);  // atleast_3d of each, along 2.
Tensor column_stack(const Tensors& tensors);  // Vectors are columns.

// Views: `sections` of nearly one size, or the pieces between `indices`.
Tensors tensor_split(const Tensor& x, int64_t sections, int64_t dim = 0);
Tensors tensor_split(const Tensor& x, const std::vector<int64_t>& indices,
                     int64_t dim = 0);
inline Tensors tensor_split(const Tensor& x,
                            std::initializer_list<int64_t> indices,
                            int64_t dim = 0) {
  return tensor_split(x, std::vector(indices), dim);
}

// Views, expanded to the shape that all broadcast to.
Tensors broadcast_tensors(const Tensors& tensors);

// PyTorch's x.view(dtype): the same memory as numbers of another type, which
// may change the last size. `x` must be contiguous and on the CPU. From then on
// its memory is shared, as by data_ptr().
Tensor view_as_dtype(const Tensor& x, DType dtype);

}  // namespace tandem
