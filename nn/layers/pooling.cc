#include "nn/pooling.h"

#include <string>

#include "autograd/op_tools.h"

namespace tandem::nn {
namespace {

template <class Options>
std::string describe_window(Size2d kernel, const Options& options) {
  return repr("kernel_size=", kernel,
              ", stride=", options.stride ? Size2d(*options.stride) : kernel,
              ", padding=", Size2d(options.padding),
              options.ceil_mode ? ", ceil_mode=True" : "");
}

Tensor sequence_as_image(const char* op, const Tensor& input) {
  const Shape& shape = shape_of(op, input);
  if (shape.size() != 2 && shape.size() != 3) {
    fail(op, ": input must be [N, C, L] or [C, L], but is ", shape);
  }
  return input.unsqueeze(-2);
}

// What one of the two passes over a volume takes of a size. In the pass across
// the slices, an image is a depth by all the pixels, and its width is
// `neutral`.
Size2d for_pass(bool across, Size3d size, int64_t neutral) {
  return across ? Size2d(size.depth, neutral) : Size2d(size.height, size.width);
}

// Pools each slice of a volume with `pool(images, false)`, and then across the
// slices with `pool(images, true)`.
template <class Pool>
Tensor pool_volume(const char* op, const Tensor& input, const Pool& pool) {
  const Shape& shape = shape_of(op, input);
  if (shape.size() != 4 && shape.size() != 5) {
    fail(op, ": input must be [N, C, D, H, W] or [C, D, H, W], but is ", shape);
  }
  const Tensor slices = pool(input.flatten(-4, -3), false)
                            .unflatten(-3, {input.size(-4), input.size(-3)});
  return pool(slices.flatten(-2), true)
      .unflatten(-1, {slices.size(-2), slices.size(-1)})
      .contiguous();
}

}  // namespace

Tensor adaptive_avg_pool1d(const Tensor& input, int64_t size) {
  return adaptive_avg_pool2d(sequence_as_image("adaptive_avg_pool1d", input),
                             {1, size})
      .squeeze(-2);
}

Tensor adaptive_max_pool1d(const Tensor& input, int64_t size) {
  return adaptive_max_pool2d(sequence_as_image("adaptive_max_pool1d", input),
                             {1, size})
      .squeeze(-2);
}

Tensor max_pool3d(const Tensor& input, Size3d kernel,
                  const Pool3dOptions& options) {
  return pool_volume("max_pool3d", input, [&](const Tensor& x, bool across) {
    return max_pool2d(
        x, for_pass(across, kernel, 1),
        {for_pass(across, options.stride.value_or(kernel), 1),
         for_pass(across, options.padding, 0), options.ceil_mode});
  });
}

Tensor avg_pool3d(const Tensor& input, Size3d kernel,
                  const Pool3dOptions& options) {
  return pool_volume("avg_pool3d", input, [&](const Tensor& x, bool across) {
    return avg_pool2d(x, for_pass(across, kernel, 1),
                      {for_pass(across, options.stride.value_or(kernel), 1),
                       for_pass(across, options.padding, 0),
                       options.count_include_pad, options.ceil_mode});
  });
}

Tensor adaptive_avg_pool3d(const Tensor& input, Size3d size) {
  return pool_volume(
      "adaptive_avg_pool3d", input, [&](const Tensor& x, bool across) {
        return adaptive_avg_pool2d(x, for_pass(across, size, x.size(-1)));
      });
}

Tensor adaptive_max_pool3d(const Tensor& input, Size3d size) {
  return pool_volume(
      "adaptive_max_pool3d", input, [&](const Tensor& x, bool across) {
        return adaptive_max_pool2d(x, for_pass(across, size, x.size(-1)));
      });
}

MaxPool1d::MaxPool1d(int64_t kernel, const MaxPool1dOptions& options)
    : FunctionLayer(this, describe_window(kernel, options), kernel, options) {}

MaxPool2d::MaxPool2d(Size2d kernel, const PoolOptions& options)
    : FunctionLayer(this, describe_window(kernel, options), kernel, options) {}

AvgPool1d::AvgPool1d(int64_t kernel, const AvgPool1dOptions& options)
    : FunctionLayer(this, describe_window(kernel, options), kernel, options) {}

AvgPool2d::AvgPool2d(Size2d kernel, const AvgPoolOptions& options)
    : FunctionLayer(this, describe_window(kernel, options), kernel, options) {}

AdaptiveAvgPool2d::AdaptiveAvgPool2d(Size2d size)
    : FunctionLayer(this, repr("output_size=", size), size) {}

AdaptiveMaxPool2d::AdaptiveMaxPool2d(Size2d size)
    : FunctionLayer(this, repr("output_size=", size), size) {}

}  // namespace tandem::nn
