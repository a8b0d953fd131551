// Convolution and pooling layers. Weights have PyTorch's shapes, and are
// channels-last in memory, as the kernels want them.
#pragma once

#include <cstdint>

#include "autograd/windows.h"
#include "nn/module.h"

namespace tandem::nn {

class Conv2d : public Layer {
 public:
  Conv2d(int64_t in_channels, int64_t out_channels, Size2d kernel,
         const ConvOptions& options = {});

  Tensor forward(const Tensor& input) const override {
    return conv2d(input, weight, bias, options_);
  }

  Tensor weight, bias;

 private:
  ConvOptions options_;
};

class ConvTranspose2d : public Layer {
 public:
  ConvTranspose2d(int64_t in_channels, int64_t out_channels, Size2d kernel,
                  const ConvOptions& options = {});

  Tensor forward(const Tensor& input) const override {
    return conv_transpose2d(input, weight, bias, options_);
  }

  Tensor weight, bias;

 private:
  ConvOptions options_;
};

class MaxPool2d : public Layer {
 public:
  explicit MaxPool2d(Size2d kernel, const PoolOptions& options = {})
      : kernel_(kernel), options_(options) {}

  Tensor forward(const Tensor& input) const override {
    return max_pool2d(input, kernel_, options_);
  }

 private:
  Size2d kernel_;
  PoolOptions options_;
};

}  // namespace tandem::nn
