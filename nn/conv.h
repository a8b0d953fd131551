// Convolution layers. Weights have PyTorch's shapes, and are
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
    return forward_with(input, weight);
  }

  Tensor weight, bias;

 protected:
  Tensor forward_with(const Tensor& input, const Tensor& filter) const;

 private:
  ConvOptions options_;
};

class ConvTranspose2d : public Layer {
 public:
  ConvTranspose2d(int64_t in_channels, int64_t out_channels, Size2d kernel,
                  const ConvOptions& options = {});

  Tensor forward(const Tensor& input) const override {
    return forward_with(input, weight);
  }

  Tensor weight, bias;

 protected:
  Tensor forward_with(const Tensor& input, const Tensor& filter) const {
    warn_if_reassigned();
    return conv_transpose2d(input, filter, bias, options_);
  }

 private:
  ConvOptions options_;
};

}  // namespace tandem::nn
