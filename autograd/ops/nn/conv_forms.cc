// Convolutions in one and three dimensions, and with padding other than zeros,
// all by way of conv2d.
#include <algorithm>
#include <array>

#include "autograd/ops.h"
#include "autograd/ops/shape/views.h"
#include "autograd/tape/tensor_impl.h"
#include "nn/conv.h"
#include "nn/resampling.h"
#include "tensor/fail.h"

namespace tandem::nn {
namespace {

using internal::array_of;
using internal::fail;

// In the caller's own terms, before the tensors become images. `channel_dim` is
// where the weight has the input's channels.
void check_operands(const char* op, const char* layout, size_t rank,
                    const Tensor& input, const Tensor& weight, int64_t groups,
                    int64_t channel_dim = 1) {
  const Shape& x = array_of(input, op).shape();
  const Shape& w = array_of(weight, op).shape();
  if (w.size() != rank || (x.size() != rank && x.size() != rank - 1)) {
    fail(op, ": expected input [N, ", layout, "] or [", layout,
         "] and a weight of ", rank, " dimensions, but got ", x, " and ", w);
  }
  const int64_t channels = x[x.size() + 1 - rank];
  const int64_t expected =
      w[channel_dim] *
      (channel_dim == 1 ? std::clamp<int64_t>(groups, 1, INT32_MAX) : 1);
  if (groups > 0 && channels != expected) {
    fail(op, ": input has ", channels, " channels but weight ", w, " expects ",
         expected, "; input is ", x);
  }
}

// What goes before and after one dimension.
std::array<int64_t, 2> amounts(const char* op, int64_t kernel, int64_t stride,
                               int64_t padding, int64_t dilation) {
  if (std::min(stride, dilation) < 1 || dilation > INT32_MAX ||
      (padding < 0 && padding != kSamePadding)) {
    fail(op, ": stride ", stride, " and dilation ", dilation,
         " must be positive, and padding ", padding, " not negative");
  }
  if (padding != kSamePadding) {
    return {padding, padding};
  }
  if (stride != 1) {
    fail(op, ": \"same\" padding needs a stride of 1, not ", stride);
  }
  const int64_t total = dilation * (kernel - 1);
  return {total / 2, total - total / 2};
}

// conv2d, with any padding_mode.
Tensor padded_conv2d(const char* op, const Tensor& input, const Tensor& weight,
                     const Tensor& bias, ConvOptions options) {
  if (options.padding_mode == PadMode::kConstant) {
    return conv2d(input, weight, bias, options);
  }
  const auto [top, bottom] =
      amounts(op, weight.size(-2), options.stride.height,
              options.padding.height, options.dilation.height);
  const auto [left, right] =
      amounts(op, weight.size(-1), options.stride.width, options.padding.width,
              options.dilation.width);
  const Tensor padded =
      pad(input, {left, right, top, bottom}, {options.padding_mode});
  options.padding = 0;
  options.padding_mode = PadMode::kConstant;
  return conv2d(padded, weight, bias, options);
}

}  // namespace

Tensor Conv2d::forward_with(const Tensor& input, const Tensor& filter) const {
  return padded_conv2d("Conv2d", input, filter, bias, options_);
}

Tensor conv1d(const Tensor& input, const Tensor& weight, const Tensor& bias,
              const Conv1dOptions& options) {
  check_operands("conv1d", "C, L", 3, input, weight, options.groups);
  amounts("conv1d", weight.size(2), options.stride, options.padding,
          options.dilation);  // For its checks.
  return padded_conv2d(
             "conv1d", input.unsqueeze(-2), weight.unsqueeze(-2), bias,
             {.stride = {1, options.stride},
              .padding = {options.padding == kSamePadding ? kSamePadding : 0,
                          options.padding},
              .dilation = {1, options.dilation},
              .groups = options.groups,
              .padding_mode = options.padding_mode})
      .squeeze(-2);
}

Tensor conv_transpose1d(const Tensor& input, const Tensor& weight,
                        const Tensor& bias,
                        const ConvTranspose1dOptions& options) {
  check_operands("conv_transpose1d", "C, L", 3, input, weight, options.groups,
                 0);
  return conv_transpose2d(input.unsqueeze(-2), weight.unsqueeze(-2), bias,
                          {.stride = {1, options.stride},
                           .padding = {0, options.padding},
                           .output_padding = {0, options.output_padding},
                           .dilation = {1, options.dilation},
                           .groups = options.groups})
      .squeeze(-2);
}

// Each slice of the result is an image, whose input channels are those of all
// the slices that the kernel covers.
Tensor conv3d(const Tensor& input, const Tensor& weight, const Tensor& bias,
              const Conv3dOptions& options) {
  check_operands("conv3d", "C, D, H, W", 5, input, weight, options.groups);
  if (input.dim() == 4) {
    return conv3d(input.unsqueeze(0), weight, bias, options).squeeze(0);
  }
  const auto& [stride, padding, dilation, groups, has_bias, mode] = options;
  const auto [front, back] = amounts("conv3d", weight.size(2), stride.depth,
                                     padding.depth, dilation.depth);
  const Tensor padded = pad(input.permute({0, 2, 3, 4, 1}),
                            {0, 0, 0, 0, 0, 0, front, back}, {mode});
  const int64_t starts = padded.size(1) - dilation.depth * (weight.size(2) - 1);
  if (starts < 1 || weight.size(2) < 1) {
    fail("conv3d: the depth of weight ", weight.shape(), " with dilation ",
         dilation.depth, " does not fit input ", input.shape(),
         " with its padding");
  }
  Tensors taps(weight.size(2));
  for (int64_t k = 0; k < weight.size(2); ++k) {
    taps[k] = padded.slice(1, k * dilation.depth, k * dilation.depth + starts,
                           stride.depth);
  }
  const Tensor images =
      stack(taps, -1).flatten(4, 5).flatten(0, 1).permute({0, 3, 1, 2});
  const Tensor slices =
      padded_conv2d("conv3d", images, weight.flatten(1, 2), bias,
                    {.stride = {stride.height, stride.width},
                     .padding = {padding.height, padding.width},
                     .dilation = {dilation.height, dilation.width},
                     .groups = groups,
                     .padding_mode = mode});
  return internal::shown_contiguous(
      slices.unflatten(0, {input.size(0), taps[0].size(1)}).transpose(1, 2));
}

}  // namespace tandem::nn
