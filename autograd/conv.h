// Convolutions in one, two and three dimensions. Images are [N, C, H, W] or
// [C, H, W] in any layout; results are channels-last in memory.
#pragma once

#include <cstdint>
#include <optional>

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
  PadMode padding_mode = PadMode::kConstant;  // Not for transposed ones.
  // Of a module's parameters.
  std::optional<Device> device;
  std::optional<DType> dtype;
};

// `weight` is [out, in / groups, kH, kW], and `bias` [out] or undefined.
Tensor conv2d(const Tensor& input, const Tensor& weight,
              const Tensor& bias = {}, const ConvOptions& options = {});

// `weight` is [in, out / groups, kH, kW].
Tensor conv_transpose2d(const Tensor& input, const Tensor& weight,
                        const Tensor& bias = {},
                        const ConvOptions& options = {});

// Over sequences [N, C, L] or [C, L], as images of one row.

struct Conv1dOptions {
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t dilation = 1;
  int64_t groups = 1;
  bool bias = true;
  PadMode padding_mode = PadMode::kConstant;
  std::optional<Device> device;
  std::optional<DType> dtype;
};

struct ConvTranspose1dOptions {
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t output_padding = 0;
  int64_t groups = 1;
  bool bias = true;
  int64_t dilation = 1;
  std::optional<Device> device;
  std::optional<DType> dtype;
};

// `weight` is [out, in / groups, k].
Tensor conv1d(const Tensor& input, const Tensor& weight,
              const Tensor& bias = {}, const Conv1dOptions& options = {});
// `weight` is [in, out / groups, k].
Tensor conv_transpose1d(const Tensor& input, const Tensor& weight,
                        const Tensor& bias = {},
                        const ConvTranspose1dOptions& options = {});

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
  std::optional<Device> device;
  std::optional<DType> dtype;
};

// `weight` is [out, in / groups, kD, kH, kW]. It copies the input kD times.
Tensor conv3d(const Tensor& input, const Tensor& weight,
              const Tensor& bias = {}, const Conv3dOptions& options = {});

}  // namespace tandem::nn
