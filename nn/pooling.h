// Pooling. Images are [N, C, H, W] or [C, H, W].
#pragma once

#include <optional>

#include "autograd/windows.h"
#include "nn/module.h"

namespace tandem::nn {

struct AvgPoolOptions {
  std::optional<Size2d> stride;  // By default, the kernel's size.
  Size2d padding = 0;
  bool count_include_pad = true;
  bool ceil_mode = false;  // Keeps a last window that hangs over the edge.
};

Tensor avg_pool2d(const Tensor& input, Size2d kernel,
                  const AvgPoolOptions& options = {});

// These choose their windows to give images of `size`.
Tensor adaptive_avg_pool2d(const Tensor& input, Size2d size);
Tensor adaptive_max_pool2d(const Tensor& input, Size2d size);

class MaxPool2d : public Layer {
 public:
  explicit MaxPool2d(Size2d kernel, const PoolOptions& options = {});
  Tensor forward(const Tensor& input) const override {
    return max_pool2d(input, kernel_, options_);
  }

 private:
  Size2d kernel_;
  PoolOptions options_;
};

class AvgPool2d : public Layer {
 public:
  explicit AvgPool2d(Size2d kernel, const AvgPoolOptions& options = {});
  Tensor forward(const Tensor& input) const override {
    return avg_pool2d(input, kernel_, options_);
  }

 private:
  Size2d kernel_;
  AvgPoolOptions options_;
};

class AdaptiveAvgPool2d : public Layer {
 public:
  explicit AdaptiveAvgPool2d(Size2d size);
  Tensor forward(const Tensor& input) const override {
    return adaptive_avg_pool2d(input, size_);
  }

 private:
  Size2d size_;
};

class AdaptiveMaxPool2d : public Layer {
 public:
  explicit AdaptiveMaxPool2d(Size2d size);
  Tensor forward(const Tensor& input) const override {
    return adaptive_max_pool2d(input, size_);
  }

 private:
  Size2d size_;
};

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

class MaxPool1d : public Layer {
 public:
  explicit MaxPool1d(int64_t kernel, const MaxPool1dOptions& options = {});
  Tensor forward(const Tensor& input) const override {
    return max_pool1d(input, kernel_, options_);
  }

 private:
  int64_t kernel_;
  MaxPool1dOptions options_;
};

class AvgPool1d : public Layer {
 public:
  explicit AvgPool1d(int64_t kernel, const AvgPool1dOptions& options = {});
  Tensor forward(const Tensor& input) const override {
    return avg_pool1d(input, kernel_, options_);
  }

 private:
  int64_t kernel_;
  AvgPool1dOptions options_;
};

}  // namespace tandem::nn
