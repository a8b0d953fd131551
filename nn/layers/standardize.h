// What layer, group and instance norm share: (x - mean) / deviation * weight +
// bias, with its gradient in closed form.
#pragma once

#include <cstdint>

#include "autograd/precision.h"

namespace tandem::nn {

// The dimensions of `x` from `first` on.
Dims dims_from(int64_t first, const Tensor& x);

// Both tensors broadcast to the input, and either may be undefined.
struct Affine {
  Tensor weight, bias;
  double eps;
};

// The moments are over the dimensions from `first_dim` on.
Tensor standardize_rows(OpName op, const Tensor& input, int64_t first_dim,
                        const Affine& affine);

// They are over each group of channels in each item of [N, C, ...].
Tensor standardize_groups(OpName op, const Tensor& input, int64_t groups,
                          const Affine& affine);

}  // namespace tandem::nn
