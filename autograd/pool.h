// Max and average pooling. Images are as in conv.h.
#pragma once

#include <cstdint>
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

struct AvgPoolOptions {
  std::optional<Size2d> stride;  // By default, the kernel's size.
  Size2d padding = 0;
  bool count_include_pad = true;
  bool ceil_mode = false;  // Keeps a last window that hangs over the edge.
};

Tensor avg_pool2d(const Tensor& input, Size2d kernel,
                  const AvgPoolOptions& options = {});

// These choose their windows to give images of `size`. There, conv.h's
// kSamePadding keeps the size of the input.
Tensor adaptive_avg_pool2d(const Tensor& input, Size2d size);
Tensor adaptive_max_pool2d(const Tensor& input, Size2d size);

// Over sequences [N, C, L] or [C, L].

struct MaxPool1dOptions {
  std::optional<int64_t> stride;
  int64_t padding = 0;
  bool ceil_mode = false;
};

struct AvgPool1dOptions {
  std::optional<int64_t> stride;
  int64_t padding = 0;
  bool ceil_mode = false;
  bool count_include_pad = true;
};

Tensor max_pool1d(const Tensor& input, int64_t kernel,
                  const MaxPool1dOptions& options = {});
Tensor avg_pool1d(const Tensor& input, int64_t kernel,
                  const AvgPool1dOptions& options = {});

}  // namespace tandem::nn
