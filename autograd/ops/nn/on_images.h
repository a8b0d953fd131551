// What convolution and pooling share.
#pragma once

#include <algorithm>

#include "autograd/tape/tensor_impl.h"
#include "tensor/fail.h"

namespace tandem::internal {

// Calls `batched` with a batch of images, adding that dimension if need be.
template <class F>
Tensor on_images(const char* name, const Tensor& input, F batched) {
  const Shape& shape = array_of(input, name).shape();
  if (shape.size() != 3 && shape.size() != 4) {
    fail(name, ": input must be [N, C, H, W] or [C, H, W], but is ", shape);
  }
  return shape.size() == 4 ? batched(input)
                           : batched(input.unsqueeze(0)).squeeze(0);
}

// How far the last window of a pooling with ceil_mode hangs over the padded
// edge. That window must start before the padding does.
inline int64_t overhang(int64_t size, int64_t kernel, int64_t stride,
                        int64_t padding) {
  if (std::min({kernel, stride, padding + 1}) < 1 ||
      std::max({kernel, stride, padding}) > INT32_MAX) {
    return 0;  // The pooling's own checks say what is wrong.
  }
  const int64_t room = size + 2 * padding - kernel;
  const int64_t last_start = (room + stride - 1) / stride * stride;
  return room > -stride && last_start < size + padding ? last_start - room : 0;
}

}  // namespace tandem::internal
