// The checks, the padding and the bias around the convolution routines, which
// are 2-d. Sequences and volumes are convolved as images.
#include "autograd/conv.h"

#include <algorithm>
#include <array>

#include "autograd/ops/common.h"
#include "autograd/ops/nn/on_images.h"
#include "autograd/resize.h"
#include "tensor/ops/ops.h"

namespace tandem::nn {
namespace {

using internal::on_images;
using internal::Window;

// A transposed convolution is the input gradient of a plain one.
Tensor convolve(const char* name, Op op, const Tensor& input,
                const Tensor& weight, const Tensor& bias,
                const ConvOptions& options) {
  if (is_autocast_enabled()) {
    return with_autocast(
        "convolution",
        [&](const auto&... all) { return convolve(name, op, all..., options); },
        input, weight, bias);
  }
  const Shape& filter = shape_of(name, weight);
  if (filter.size() != 4) {
    fail(name, ": weight must have 4 dimensions, but is ", filter);
  }
  const Window window{{filter[2], filter[3]},
                      options.stride,
                      options.padding,
                      options.dilation,
                      options.groups};
  return on_images(name, input, [&](const Tensor& x) {
    if (x.dtype() != weight.dtype() || !is_floating(x.dtype())) {
      fail(name, ": input and weight must have one floating-point type, not ",
           x.dtype(), " and ", weight.dtype());
    }
    const Shape shape =
        op == Op::kConv ? conv_shape(name, x.shape(), filter, window)
                        : conv_transpose_shape(name, x.shape(), filter, window,
                                               options.output_padding);
    if (bias.defined() &&
        (bias.shape() != Shape{shape[1]} || bias.dtype() != x.dtype())) {
      fail(name, ": bias must be ", x.dtype(), " [", shape[1], "], but is ",
           bias.dtype(), " ", bias.shape());
    }
    Tensor result = conv_or_pool(name, op, x, weight, window, shape);
    return bias.defined() ? result + bias.reshape({shape[1], 1, 1}) : result;
  });
}

// An even kernel needs one more zero after the image than before it. So pad
// both sides by the larger amount, and drop the first row or column.
Tensor convolve_to_same_size(const Tensor& input, const Tensor& weight,
                             const Tensor& bias, ConvOptions options) {
  if (options.stride != Size2d(1)) {
    fail("conv2d: \"same\" padding needs a stride of 1, not ", options.stride);
  }
  const auto half = [&](size_t axis) {
    const Shape& filter = shape_of("conv2d", weight);
    const int64_t dilation =
        std::clamp<int64_t>(options.dilation[axis], 0, INT32_MAX);
    return filter.size() == 4 ? (dilation * (filter[2 + axis] - 1) + 1) / 2 : 0;
  };
  options.padding = {half(0), half(1)};
  Tensor result = convolve("conv2d", Op::kConv, input, weight, bias, options);
  for (const int64_t dim : {-2, -1}) {
    if (result.size(dim) > input.size(dim)) {
      result = result.narrow(dim, 1, input.size(dim)).clone();
    }
  }
  return result;
}

// Checks the operands of a 1-d or 3-d convolution before they become images, so
// that errors show the caller's shapes. `channel_dim` is where the weight has
// the input's channels.
void check_conv_operands(const char* op, const char* layout, size_t rank,
                         const Tensor& input, const Tensor& weight,
                         int64_t groups, int64_t channel_dim = 1) {
  const Shape& x = shape_of(op, input);
  const Shape& w = shape_of(op, weight);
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

// The padding before and after one dimension.
std::array<int64_t, 2> padding_of(const char* op, int64_t kernel,
                                  int64_t stride, int64_t padding,
                                  int64_t dilation) {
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

// conv2d, in any padding mode. `op` is the function that the user called.
Tensor convolve_padded(const char* op, const Tensor& input,
                       const Tensor& weight, const Tensor& bias,
                       ConvOptions options) {
  if (options.padding_mode == PadMode::kConstant) {
    return options.padding == Size2d(kSamePadding)
               ? convolve_to_same_size(input, weight, bias, options)
               : convolve("conv2d", Op::kConv, input, weight, bias, options);
  }
  const auto [top, bottom] =
      padding_of(op, weight.size(-2), options.stride.height,
                 options.padding.height, options.dilation.height);
  const auto [left, right] =
      padding_of(op, weight.size(-1), options.stride.width,
                 options.padding.width, options.dilation.width);
  const Tensor padded =
      pad(input, {left, right, top, bottom}, {options.padding_mode});
  options.padding = 0;
  return convolve("conv2d", Op::kConv, padded, weight, bias, options);
}

}  // namespace

Tensor conv2d(const Tensor& input, const Tensor& weight, const Tensor& bias,
              const ConvOptions& options) {
  if (options.output_padding != Size2d(0)) {
    fail("conv2d: output_padding is ", options.output_padding,
         ", but only transposed convolutions have one");
  }
  return convolve_padded("conv2d", input, weight, bias, options);
}

Tensor conv_transpose2d(const Tensor& input, const Tensor& weight,
                        const Tensor& bias, const ConvOptions& options) {
  if (options.padding == Size2d(kSamePadding)) {
    fail("conv_transpose2d: a transposed convolution has no \"same\" padding");
  }
  if (options.padding_mode != PadMode::kConstant) {
    fail("conv_transpose2d: a transposed convolution has no padding_mode");
  }
  return convolve("conv_transpose2d", Op::kConvInputGrad, input, weight, bias,
                  options);
}

Tensor conv1d(const Tensor& input, const Tensor& weight, const Tensor& bias,
              const Conv1dOptions& options) {
  check_conv_operands("conv1d", "C, L", 3, input, weight, options.groups);
  padding_of("conv1d", weight.size(2), options.stride, options.padding,
             options.dilation);  // For its checks.
  return convolve_padded(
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
  check_conv_operands("conv_transpose1d", "C, L", 3, input, weight,
                      options.groups, 0);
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
  check_conv_operands("conv3d", "C, D, H, W", 5, input, weight, options.groups);
  if (input.dim() == 4) {
    return conv3d(input.unsqueeze(0), weight, bias, options).squeeze(0);
  }
  const auto& [stride, padding, dilation, groups, has_bias, mode, device,
               dtype] = options;
  const auto [front, back] = padding_of("conv3d", weight.size(2), stride.depth,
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
      convolve_padded("conv3d", images, weight.flatten(1, 2), bias,
                      {.stride = {stride.height, stride.width},
                       .padding = {padding.height, padding.width},
                       .dilation = {dilation.height, dilation.width},
                       .groups = groups,
                       .padding_mode = mode});
  return shown_contiguous(
      slices.unflatten(0, {input.size(0), taps[0].size(1)}).transpose(1, 2));
}

}  // namespace tandem::nn
