// Each of these pools along the rows, and then down the columns.
#include "nn/pooling.h"

#include <algorithm>
#include <vector>

#include "autograd/factories.h"
#include "autograd/ops.h"
#include "autograd/ops/nn/on_images.h"
#include "autograd/ops/precision.h"
#include "autograd/tape/tracking.h"
#include "nn/repr.h"
#include "nn/resampling.h"
#include "tensor/fail.h"
#include "tensor/ops/routines.h"

namespace tandem::nn {
namespace {

// The shape as a batch's.
Shape checked_images(const char* op, const Tensor& input) {
  Shape shape = internal::array_of(input, op).shape();
  if (shape.size() == 3) {
    shape.insert(shape.begin(), 1);
  }
  if (shape.size() != 4 || shape[2] == 0 || shape[3] == 0 ||
      !internal::is_floating(input.dtype())) {
    internal::fail(op, ": input must be floating-point [N, C, H, W] or ",
                   "[C, H, W], with pixels, but is ", input.dtype(), " ",
                   input.shape());
  }
  return shape;
}

// The sums of `count` windows along `dim`, which is negative.
Tensor window_sums(const Tensor& x, int64_t dim, int64_t count, int64_t kernel,
                   int64_t stride) {
  if (kernel == stride) {
    const int64_t size = count * kernel;
    return (size < x.size(dim) ? x.narrow(dim, 0, size) : x)
        .unflatten(dim, {count, kernel})
        .sum(dim);
  }
  const auto tap = [&](int64_t i) {
    return x.slice(dim, i, i + (count - 1) * stride + 1, stride);
  };
  Tensor sums = tap(0);
  for (int64_t i = 1; i < kernel; ++i) {
    sums = sums + tap(i);
  }
  return sums;
}

// `pool(x, dim)` must drop `dim`.
template <class Pool>
Tensor adaptive(const char* op, const Tensor& input, Size2d size, Pool pool) {
  checked_images(op, input);
  if (std::min(size.height, size.width) < 1 ||
      std::max(size.height, size.width) > 1 << 16) {
    internal::fail(op, ": the size must be 1 to 65536, but is ", size);
  }
  Tensor x = input;
  for (const int64_t dim : {-1, -2}) {
    const int64_t from = x.size(dim);
    const int64_t to = size[dim + 2];
    if (from % to == 0) {
      x = pool(x.unflatten(dim, {to, from / to}), dim);
      continue;
    }
    std::vector<Tensor> windows(to);
    for (int64_t i = 0; i < to; ++i) {
      windows[i] = pool(
          x.slice(dim, i * from / to, ((i + 1) * from + to - 1) / to), dim);
    }
    x = stack(windows, dim);
  }
  return x;
}

// As an image of one row.
Tensor as_row(const char* op, const Tensor& input) {
  const Shape& shape = internal::array_of(input, op).shape();
  if (shape.size() != 2 && shape.size() != 3) {
    internal::fail(op, ": input must be [N, C, L] or [C, L], but is ", shape);
  }
  return input.unsqueeze(-2);
}

template <class Options>
std::string describe(Size2d kernel, const Options& options) {
  using internal::printed;
  return internal::concat(
      "kernel_size=", printed(kernel),
      ", stride=", printed(options.stride ? Size2d(*options.stride) : kernel),
      ", padding=", printed(Size2d(options.padding)),
      options.ceil_mode ? ", ceil_mode=True" : "");
}

}  // namespace

Tensor avg_pool2d(const Tensor& input, Size2d kernel,
                  const AvgPoolOptions& options) {
  if (internal::is_half(input)) {
    return avg_pool2d(internal::widened(input), kernel, options)
        .to(input.dtype());
  }
  const Size2d stride = options.stride.value_or(kernel);
  const Size2d padding = options.padding;
  Shape shape = checked_images("avg_pool2d", input);
  const auto overhang = [&](size_t axis) {
    return options.ceil_mode ? internal::overhang(shape[2 + axis], kernel[axis],
                                                  stride[axis], padding[axis])
                             : 0;
  };
  const Size2d extra{overhang(0), overhang(1)};
  shape[2] += extra.height;
  shape[3] += extra.width;
  const Shape pooled =
      internal::pool_shape("avg_pool2d", shape, {kernel, stride, padding});
  const auto sums = [&](Tensor x, Size2d around) {
    if (around != Size2d(0) || extra != Size2d(0)) {
      x = pad(x, {around.width, around.width + extra.width, around.height,
                  around.height + extra.height});
    }
    x = window_sums(x, -1, pooled[3], kernel.width, stride.width);
    return window_sums(x, -2, pooled[2], kernel.height, stride.height);
  };
  if (options.count_include_pad && extra == Size2d(0)) {
    return internal::with_zero_curvature(sums(input, padding) /
                                         (kernel.height * kernel.width));
  }
  // Divide by the same sums of what counts. The overhang never does.
  const Size2d counted = options.count_include_pad ? padding : 0;
  const Tensor area = ones(
      {input.size(-2) + 2 * counted.height, input.size(-1) + 2 * counted.width},
      {input.dtype(), input.device()});
  return internal::with_zero_curvature(
      sums(input, padding) /
      sums(area, options.count_include_pad ? 0 : padding));
}

Tensor max_pool1d(const Tensor& input, int64_t kernel,
                  const MaxPool1dOptions& options) {
  return max_pool2d(as_row("max_pool1d", input), {1, kernel},
                    {Size2d(1, options.stride.value_or(kernel)),
                     {0, options.padding},
                     options.ceil_mode})
      .squeeze(-2);
}

Tensor avg_pool1d(const Tensor& input, int64_t kernel,
                  const AvgPool1dOptions& options) {
  return avg_pool2d(as_row("avg_pool1d", input), {1, kernel},
                    {Size2d(1, options.stride.value_or(kernel)),
                     {0, options.padding},
                     options.count_include_pad,
                     options.ceil_mode})
      .squeeze(-2);
}

Tensor adaptive_avg_pool2d(const Tensor& input, Size2d size) {
  if (internal::is_half(input)) {
    return adaptive_avg_pool2d(internal::widened(input), size)
        .to(input.dtype());
  }
  const Tensor means =
      adaptive("adaptive_avg_pool2d", input, size,
               [](const Tensor& x, int64_t dim) { return x.mean(dim); });
  // For one pixel, PyTorch too just calls mean().
  return size == Size2d(1) ? means : internal::with_zero_curvature(means);
}

Tensor adaptive_max_pool2d(const Tensor& input, Size2d size) {
  return internal::with_zero_curvature(
      adaptive("adaptive_max_pool2d", input, size,
               [](const Tensor& x, int64_t dim) { return x.max(dim).values; }));
}

MaxPool1d::MaxPool1d(int64_t kernel, const MaxPool1dOptions& options)
    : kernel_(kernel), options_(options) {
  set_constructor<MaxPool1d>(kernel, options);
  set_extra_repr(describe(kernel, options));
}

AvgPool1d::AvgPool1d(int64_t kernel, const AvgPool1dOptions& options)
    : kernel_(kernel), options_(options) {
  set_constructor<AvgPool1d>(kernel, options);
  set_extra_repr(describe(kernel, options));
}

MaxPool2d::MaxPool2d(Size2d kernel, const PoolOptions& options)
    : kernel_(kernel), options_(options) {
  set_constructor<MaxPool2d>(kernel, options);
  set_extra_repr(describe(kernel, options));
}

AvgPool2d::AvgPool2d(Size2d kernel, const AvgPoolOptions& options)
    : kernel_(kernel), options_(options) {
  set_constructor<AvgPool2d>(kernel, options);
  set_extra_repr(describe(kernel, options));
}

AdaptiveAvgPool2d::AdaptiveAvgPool2d(Size2d size) : size_(size) {
  set_constructor<AdaptiveAvgPool2d>(size);
  set_extra_repr("output_size=" + internal::printed(size));
}

AdaptiveMaxPool2d::AdaptiveMaxPool2d(Size2d size) : size_(size) {
  set_constructor<AdaptiveMaxPool2d>(size);
  set_extra_repr("output_size=" + internal::printed(size));
}

}  // namespace tandem::nn
