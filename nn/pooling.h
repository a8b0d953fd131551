// Pooling layers, and the poolings that are made of those in autograd/pool.h.
#pragma once

#include <cstdint>
#include <optional>

#include "autograd/conv.h"
#include "autograd/pool.h"  // IWYU pragma: export
#include "nn/function_layer.h"

namespace tandem::nn {

// Over sequences [N, C, L] or [C, L].
Tensor adaptive_avg_pool1d(const Tensor& input, int64_t size);
Tensor adaptive_max_pool1d(const Tensor& input, int64_t size);

// Over volumes [N, C, D, H, W] or [C, D, H, W].

struct Pool3dOptions {
  std::optional<Size3d> stride;  // By default, the kernel's size.
  Size3d padding = 0;
  bool ceil_mode = false;
  bool count_include_pad = true;  // For an average.
};

Tensor max_pool3d(const Tensor& input, Size3d kernel,
                  const Pool3dOptions& options = {});
Tensor avg_pool3d(const Tensor& input, Size3d kernel,
                  const Pool3dOptions& options = {});
Tensor adaptive_avg_pool3d(const Tensor& input, Size3d size);
Tensor adaptive_max_pool3d(const Tensor& input, Size3d size);

// Over as many of the last dimensions as `kernel` or `size` has. The indices
// count through those dimensions together.

struct MaxPoolOptions {
  Shape stride, padding, dilation;  // By default, the kernel, 0 and 1.
  bool ceil_mode = false;
};

Extrema max_pool_with_indices(const Tensor& input, const Shape& kernel,
                              const MaxPoolOptions& options = {});
Extrema adaptive_max_pool_with_indices(const Tensor& input, const Shape& size);

class MaxPool1d : public FunctionLayer<max_pool1d, int64_t, MaxPool1dOptions> {
 public:
  explicit MaxPool1d(int64_t kernel, const MaxPool1dOptions& options = {});
};

class MaxPool2d : public FunctionLayer<max_pool2d, Size2d, PoolOptions> {
 public:
  explicit MaxPool2d(Size2d kernel, const PoolOptions& options = {});
};

class AvgPool1d : public FunctionLayer<avg_pool1d, int64_t, AvgPool1dOptions> {
 public:
  explicit AvgPool1d(int64_t kernel, const AvgPool1dOptions& options = {});
};

class AvgPool2d : public FunctionLayer<avg_pool2d, Size2d, AvgPoolOptions> {
 public:
  explicit AvgPool2d(Size2d kernel, const AvgPoolOptions& options = {});
};

class AdaptiveAvgPool2d : public FunctionLayer<adaptive_avg_pool2d, Size2d> {
 public:
  explicit AdaptiveAvgPool2d(Size2d size);
};

class AdaptiveMaxPool2d : public FunctionLayer<adaptive_max_pool2d, Size2d> {
 public:
  explicit AdaptiveMaxPool2d(Size2d size);
};

}  // namespace tandem::nn
