// Convolution layers, over the functions of autograd/conv.h. Weights have
// PyTorch's shapes, and are channels-last in memory, as the kernels want them.
#pragma once

#include <cstdint>

#include "autograd/conv.h"  // IWYU pragma: export
#include "nn/module.h"

namespace tandem::nn {

// A new weight [outer, inner / groups, kernel...], initialised and laid out as
// the layers have it. `name` opens the message of an error.
Tensor make_conv_weight(const char* name, int64_t outer, int64_t inner,
                        const Shape& kernel, int64_t groups,
                        const TensorOptions& options = {});

// The base class of the convolution and transposed convolution layers.
template <auto kFunction, class Options, bool kTransposed = false>
class ConvNd : public Layer {
 public:
  Tensor forward(const Tensor& input) const override {
    return forward_with(input, weight);
  }
  const Options& options() const { return options_; }

  Tensor weight, bias;

 protected:
  template <class Self, class Kernel>
  ConvNd(const Self* self, const char* name, int64_t in_channels,
         int64_t out_channels, Kernel kernel, const Options& options);

  // forward() with a substitute weight, for SpectralNorm and WeightNorm.
  Tensor forward_with(const Tensor& input, const Tensor& filter) const {
    return kFunction(input, filter, bias, options_);
  }

 private:
  Options options_;
};

class Conv1d : public ConvNd<conv1d, Conv1dOptions> {
 public:
  Conv1d(int64_t in_channels, int64_t out_channels, int64_t kernel,
         const Conv1dOptions& options = {});
};

class Conv2d : public ConvNd<conv2d, ConvOptions> {
 public:
  Conv2d(int64_t in_channels, int64_t out_channels, Size2d kernel,
         const ConvOptions& options = {});
};

class Conv3d : public ConvNd<conv3d, Conv3dOptions> {
 public:
  Conv3d(int64_t in_channels, int64_t out_channels, Size3d kernel,
         const Conv3dOptions& options = {});
};

class ConvTranspose1d
    : public ConvNd<conv_transpose1d, ConvTranspose1dOptions, true> {
 public:
  ConvTranspose1d(int64_t in_channels, int64_t out_channels, int64_t kernel,
                  const ConvTranspose1dOptions& options = {});
};

class ConvTranspose2d : public ConvNd<conv_transpose2d, ConvOptions, true> {
 public:
  ConvTranspose2d(int64_t in_channels, int64_t out_channels, Size2d kernel,
                  const ConvOptions& options = {});
};

}  // namespace tandem::nn
