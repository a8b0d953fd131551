// Convolution. Images are [N, C, H, W] or [C, H, W] in any layout;
// results are channels-last in memory.
#pragma once

#include <cstdint>

#include "autograd/tensor.h"

namespace tandem::nn {

enum class PadMode { kConstant, kReflect, kReplicate, kCircular };

// As `padding`, it is PyTorch's "same": the result has the size of the input.
// The stride must be 1, and the convolution not transposed.
inline constexpr int64_t kSamePadding = INT64_MIN;

struct ConvOptions {
  Size2d stride = 1;
  Size2d padding = 0;
  Size2d output_padding = 0;  // Transposed convolutions only.
  Size2d dilation = 1;
  int64_t groups = 1;
  bool bias = true;  // Whether a module has one. The functions ignore it.
  PadMode padding_mode = PadMode::kConstant;  // Others are for Conv2d only.
};

// `weight` is [out, in / groups, kH, kW], and `bias` [out] or undefined.
Tensor conv2d(const Tensor& input, const Tensor& weight,
              const Tensor& bias = {}, const ConvOptions& options = {});

// `weight` is [in, out / groups, kH, kW].
Tensor conv_transpose2d(const Tensor& input, const Tensor& weight,
                        const Tensor& bias = {},
                        const ConvOptions& options = {});

}  // namespace tandem::nn
