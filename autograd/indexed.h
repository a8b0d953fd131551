// Reading and writing by tensors of indices, beyond Tensor's methods. An index
// out of range throws. A name that ends in _ writes to `x`, and returns it.
#pragma once

#include <cstdint>
#include <optional>

#include "autograd/tensor.h"

namespace tandem {

// From the flattened tensor, in the shape of `index`.
Tensor take(const Tensor& x, const Tensor& index);

// As gather(), but the two broadcast outside `dim`. No `dim` flattens both.
Tensor take_along_dim(const Tensor& x, const Tensor& indices,
                      std::optional<int64_t> dim = {});

// These write what x.index_select(dim, index) reads. A tensor as `value` is
// 0-d.
Tensor index_copy(const Tensor& x, int64_t dim, const Tensor& index,
                  const Tensor& source);
Tensor index_copy_(const Tensor& x, int64_t dim, const Tensor& index,
                   const Tensor& source);
Tensor index_fill(const Tensor& x, int64_t dim, const Tensor& index,
                  const TensorOrScalar& value);
Tensor index_fill_(const Tensor& x, int64_t dim, const Tensor& index,
                   const TensorOrScalar& value);

struct IndexPutOptions {
  bool accumulate = false;  // Whether it adds, once for each time of an index.
};

// Python's x[indices] = values.
Tensor index_put(const Tensor& x, const Tensors& indices, const Tensor& values,
                 IndexPutOptions options = {});
Tensor index_put_(const Tensor& x, const Tensors& indices, const Tensor& values,
                  IndexPutOptions options = {});

// `x`, with the first elements of `source` in order where `mask` is set.
Tensor masked_scatter(const Tensor& x, const Tensor& mask,
                      const Tensor& source);

enum class ScatterReduction { kSum, kProd, kMean, kAmax, kAmin };
struct ScatterReduceOptions {
  // Whether an element of `x` counts among the values that it gets.
  bool include_self = true;
};

// As scatter_add(), for any of these reductions.
Tensor scatter_reduce(const Tensor& x, int64_t dim, const Tensor& index,
                      const Tensor& source, ScatterReduction reduce,
                      ScatterReduceOptions options = {});

}  // namespace tandem
