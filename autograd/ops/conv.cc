// conv2d and conv_transpose2d: their checks and their bias, around the
// convolution routines.
#include "autograd/conv.h"

#include "autograd/ops.h"
#include "autograd/ops/on_images.h"
#include "autograd/ops/primitives.h"
#include "autograd/tape/tensor_impl.h"
#include "tensor/fail.h"
#include "tensor/routines.h"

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
    Tensor result = slide(name, op, x, weight, window, shape);
    return bias.defined() ? result + bias.reshape({shape[1], 1, 1}) : result;
  });
}

}  // namespace

Tensor conv2d(const Tensor& input, const Tensor& weight, const Tensor& bias,
              const ConvOptions& options) {
  if (options.output_padding != Size2d(0)) {
    fail("conv2d: output_padding is ", options.output_padding,
         ", but only transposed convolutions have one");
  }
  return convolve("conv2d", Op::kConv, input, weight, bias, options);
}

Tensor conv_transpose2d(const Tensor& input, const Tensor& weight,
                        const Tensor& bias, const ConvOptions& options) {
  return convolve("conv_transpose2d", Op::kConvInputGrad, input, weight, bias,
                  options);
}

}  // namespace tandem::nn
