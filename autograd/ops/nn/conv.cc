// conv2d and conv_transpose2d: their checks and their bias, around the
// convolution routines.
#include "autograd/conv.h"

#include <algorithm>

#include "autograd/ops.h"
#include "autograd/ops/nn/on_images.h"
#include "autograd/ops/primitives.h"
#include "autograd/precision.h"
#include "autograd/tape/tensor_impl.h"
#include "tensor/fail.h"
#include "tensor/ops/routines.h"

namespace tandem::nn {
namespace {

using internal::array_of;
using internal::fail;
using internal::on_images;
using internal::Op;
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
  const Shape& filter = array_of(weight, name).shape();
  if (filter.size() != 4) {
    fail(name, ": weight must have 4 dimensions, but is ", filter);
  }
  if (options.padding_mode != PadMode::kConstant) {
    fail(name, ": only the module Conv2d has a padding_mode; see nn::pad");
  }
  const Window window{{filter[2], filter[3]},
                      options.stride,
                      options.padding,
                      options.dilation,
                      options.groups};
  return on_images(name, input, [&](const Tensor& x) {
    if (x.dtype() != weight.dtype() || !internal::is_floating(x.dtype())) {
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
    const Shape& filter = array_of(weight, "conv2d").shape();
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

}  // namespace

Tensor conv2d(const Tensor& input, const Tensor& weight, const Tensor& bias,
              const ConvOptions& options) {
  if (options.output_padding != Size2d(0)) {
    fail("conv2d: output_padding is ", options.output_padding,
         ", but only transposed convolutions have one");
  }
  return options.padding == Size2d(kSamePadding)
             ? convolve_to_same_size(input, weight, bias, options)
             : convolve("conv2d", Op::kConv, input, weight, bias, options);
}

Tensor conv_transpose2d(const Tensor& input, const Tensor& weight,
                        const Tensor& bias, const ConvOptions& options) {
  if (options.padding == Size2d(kSamePadding)) {
    fail("conv_transpose2d: a transposed convolution has no \"same\" padding");
  }
  return convolve("conv_transpose2d", Op::kConvInputGrad, input, weight, bias,
                  options);
}

}  // namespace tandem::nn
