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

  const ConvOptions& options() const { return options_; }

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

  const ConvOptions& options() const { return options_; }

  Tensor weight, bias;

 protected:
  Tensor forward_with(const Tensor& input, const Tensor& filter) const {
    return conv_transpose2d(input, filter, bias, options_);
  }

 private:
  ConvOptions options_;
};

// Over sequences [N, C, L] or [C, L], as images of one row.

struct Conv1dOptions {
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t dilation = 1;
  int64_t groups = 1;
  bool bias = true;
  PadMode padding_mode = PadMode::kConstant;
};

struct ConvTranspose1dOptions {
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t output_padding = 0;
  int64_t groups = 1;
  bool bias = true;
  int64_t dilation = 1;
};

// `weight` is [out, in / groups, k].
Tensor conv1d(const Tensor& input, const Tensor& weight,
              const Tensor& bias = {}, const Conv1dOptions& options = {});
// `weight` is [in, out / groups, k].
Tensor conv_transpose1d(const Tensor& input, const Tensor& weight,
                        const Tensor& bias = {},
                        const ConvTranspose1dOptions& options = {});

class Conv1d : public Layer {
 public:
  Conv1d(int64_t in_channels, int64_t out_channels, int64_t kernel,
         const Conv1dOptions& options = {});

  Tensor forward(const Tensor& input) const override {
    return forward_with(input, weight);
  }
  const Conv1dOptions& options() const { return options_; }

  Tensor weight, bias;

 protected:
  Tensor forward_with(const Tensor& input, const Tensor& filter) const {
    return conv1d(input, filter, bias, options_);
  }

 private:
  Conv1dOptions options_;
};

class ConvTranspose1d : public Layer {
 public:
  ConvTranspose1d(int64_t in_channels, int64_t out_channels, int64_t kernel,
                  const ConvTranspose1dOptions& options = {});

  Tensor forward(const Tensor& input) const override {
    return forward_with(input, weight);
  }
  const ConvTranspose1dOptions& options() const { return options_; }

  Tensor weight, bias;

 protected:
  Tensor forward_with(const Tensor& input, const Tensor& filter) const {
    return conv_transpose1d(input, filter, bias, options_);
  }

 private:
  ConvTranspose1dOptions options_;
};

// Over volumes [N, C, D, H, W] or [C, D, H, W].

// One number for all three, or {depth, height, width}.
struct Size3d {
  constexpr Size3d(int64_t all = 0)  // NOLINT(google-explicit-constructor)
      : Size3d(all, all, all) {}
  constexpr Size3d(int64_t depth, int64_t height, int64_t width)
      : depth(depth), height(height), width(width) {}

  int64_t depth, height, width;
};

struct Conv3dOptions {
  Size3d stride = 1;
  Size3d padding = 0;
  Size3d dilation = 1;
  int64_t groups = 1;
  bool bias = true;
  PadMode padding_mode = PadMode::kConstant;
};

// `weight` is [out, in / groups, kD, kH, kW]. It copies the input kD times.
Tensor conv3d(const Tensor& input, const Tensor& weight,
              const Tensor& bias = {}, const Conv3dOptions& options = {});

class Conv3d : public Layer {
 public:
  Conv3d(int64_t in_channels, int64_t out_channels, Size3d kernel,
         const Conv3dOptions& options = {});

  Tensor forward(const Tensor& input) const override {
    return forward_with(input, weight);
  }
  const Conv3dOptions& options() const { return options_; }

  Tensor weight, bias;

 protected:
  Tensor forward_with(const Tensor& input, const Tensor& filter) const {
    return conv3d(input, filter, bias, options_);
  }

 private:
  Conv3dOptions options_;
};

}  // namespace tandem::nn
