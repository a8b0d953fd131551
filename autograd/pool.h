// Max pooling. Images are as in conv.h.
#pragma once

#include <optional>

#include "autograd/tensor.h"

namespace tandem::nn {

struct PoolOptions {
  std::optional<Size2d> stride;  // By default, the kernel's size.
  Size2d padding = 0;
  bool ceil_mode = false;  // Keeps a last window that hangs over the edge.
};

Tensor max_pool2d(const Tensor& input, Size2d kernel,
                  const PoolOptions& options = {});

}  // namespace tandem::nn
