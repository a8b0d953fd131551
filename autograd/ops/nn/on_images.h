// Lets an op on batches of images take a single image too.
#pragma once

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

}  // namespace tandem::internal
