// max_pool2d is the routine kPoolSelect. The average and adaptive poolings are
// composites, which pool along the rows and then down the columns.
#include "autograd/pool.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "autograd/ops/common.h"
#include "autograd/ops/nn/on_images.h"
#include "autograd/ops/nn/routines.h"
#include "autograd/resize.h"
#include "tensor/ops/ops.h"

namespace tandem::nn {
namespace {

double lowest_of(DType dtype) {
  return is_floating(dtype)
             ? -INFINITY
             : internal::visit_dtype(dtype, [](auto zero) -> double {
                 return std::numeric_limits<decltype(zero)>::lowest();
               });
}

// How far the last window of a pooling with ceil_mode hangs over the padded
// edge. That window must start before the padding does.
int64_t overhang(int64_t size, int64_t kernel, int64_t stride,
                 int64_t padding) {
  if (std::min({kernel, stride, padding + 1}) < 1 ||
      std::max({kernel, stride, padding}) > INT32_MAX) {
    return 0;  // The pooling's own checks say what is wrong.
  }
  const int64_t room = size + 2 * padding - kernel;
  const int64_t last_start = (room + stride - 1) / stride * stride;
  return room > -stride && last_start < size + padding ? last_start - room : 0;
}

// Checks `input`, and returns its shape as [N, C, H, W].
Shape checked_images(const char* op, const Tensor& input) {
  Shape shape = shape_of(op, input);
  if (shape.size() == 3) {
    shape.insert(shape.begin(), 1);
  }
  if (shape.size() != 4 || shape[2] == 0 || shape[3] == 0 ||
      !is_floating(input.dtype())) {
    fail(op, ": input must be floating-point [N, C, H, W] or ",
         "[C, H, W], with pixels, but is ", input.dtype(), " ", input.shape());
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

// Pools images to `size`. `pool(x, dim)` reduces one window, and drops `dim`.
template <class Pool>
Tensor adaptive(const char* op, const Tensor& input, Size2d size, Pool pool) {
  const Shape shape = checked_images(op, input);
  size = {size.height == kSamePadding ? shape[2] : size.height,
          size.width == kSamePadding ? shape[3] : size.width};
  if (std::min(size.height, size.width) < 1 ||
      std::max(size.height, size.width) > 1 << 16) {
    fail(op, ": the size must be 1 to 65536, but is ", size);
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

// A sequence as an image of one row.
Tensor as_row(const char* op, const Tensor& input) {
  const Shape& shape = shape_of(op, input);
  if (shape.size() != 2 && shape.size() != 3) {
    fail(op, ": input must be [N, C, L] or [C, L], but is ", shape);
  }
  return input.unsqueeze(-2);
}

}  // namespace

Tensor max_pool2d(const Tensor& input, Size2d kernel,
                  const PoolOptions& options) {
  const internal::Window window{kernel, options.stride.value_or(kernel),
                                options.padding};
  return internal::on_images("max_pool2d", input, [&](Tensor x) {
    for (const int64_t axis : {0, 1}) {
      const int64_t size = x.size(2 + axis);
      const int64_t extra =
          options.ceil_mode ? overhang(size, kernel[axis], window.stride[axis],
                                       options.padding[axis])
                            : 0;
      if (extra > 0) {
        x = resample("max_pool2d", x, internal::Resampling::kConstant,
                     {{2 + axis, {size, size + extra, 0}}},
                     lowest_of(x.dtype()));
      }
    }
    return conv_or_pool("max_pool2d", Op::kPoolSelect, x, x, window,
                        pool_shape("max_pool2d", x.shape(), window));
  });
}

Tensor avg_pool2d(const Tensor& input, Size2d kernel,
                  const AvgPoolOptions& options) {
  const Size2d stride = options.stride.value_or(kernel);
  const Size2d padding = options.padding;
  Shape shape = checked_images("avg_pool2d", input);
  const auto extra_of = [&](size_t axis) {
    return options.ceil_mode ? overhang(shape[2 + axis], kernel[axis],
                                        stride[axis], padding[axis])
                             : 0;
  };
  const Size2d extra{extra_of(0), extra_of(1)};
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
  const auto means = [&](const Tensor& x) {
    if (options.count_include_pad && extra == Size2d(0)) {
      return with_zero_curvature(sums(x, padding) /
                                 (kernel.height * kernel.width));
    }
    // Divide by the same sums over ones. The overhang never counts.
    const Size2d counted = options.count_include_pad ? padding : 0;
    const Tensor area = x.new_ones(
        {x.size(-2) + 2 * counted.height, x.size(-1) + 2 * counted.width});
    return with_zero_curvature(
        sums(x, padding) / sums(area, options.count_include_pad ? 0 : padding));
  };
  return in_float32("avg_pool2d", input, [&](const Tensor& x) {
    if (extra != Size2d(0) || x.dim() != 4) {
      return means(x);
    }
    const auto attributes =
        internal::Attributes::of(internal::AvgPoolAttributes{
            {kernel, stride, padding}, options.count_include_pad ? 1 : 0});
    return run_routine("avg_pool2d", Op::kAvgPool, {x}, {{pooled, x.dtype()}},
                       attributes, [&] { return TensorList{means(x)}; })[0];
  });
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
  return in_float32("adaptive_avg_pool2d", input, [&](const Tensor& images) {
    const Tensor means =
        adaptive("adaptive_avg_pool2d", images, size,
                 [](const Tensor& x, int64_t dim) { return x.mean(dim); });
    // For one pixel, PyTorch too just calls mean().
    return size == Size2d(1) ? means : with_zero_curvature(means);
  });
}

Tensor adaptive_max_pool2d(const Tensor& input, Size2d size) {
  return with_zero_curvature(
      adaptive("adaptive_max_pool2d", input, size,
               [](const Tensor& x, int64_t dim) { return x.max(dim).values; }));
}

}  // namespace tandem::nn
