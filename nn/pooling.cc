// Each of these pools along the rows, and then down the columns.
#include "nn/pooling.h"

#include <algorithm>
#include <vector>

#include "autograd/factories.h"
#include "autograd/ops.h"
#include "autograd/tape/tensor_impl.h"
#include "nn/resampling.h"
#include "tensor/fail.h"
#include "tensor/routines.h"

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

}  // namespace

Tensor avg_pool2d(const Tensor& input, Size2d kernel,
                  const AvgPoolOptions& options) {
  const Size2d stride = options.stride.value_or(kernel);
  const Size2d padding = options.padding;
  const Shape pooled =
      internal::pool_shape("avg_pool2d", checked_images("avg_pool2d", input),
                           {kernel, stride, padding});
  const auto sums = [&](Tensor x) {
    if (padding != Size2d(0)) {
      x = pad(x,
              {padding.width, padding.width, padding.height, padding.height});
    }
    x = window_sums(x, -1, pooled[3], kernel.width, stride.width);
    return window_sums(x, -2, pooled[2], kernel.height, stride.height);
  };
  if (options.count_include_pad) {
    return sums(input) / (kernel.height * kernel.width);
  }
  return sums(input) / sums(ones({input.size(-2), input.size(-1)},
                                 {input.dtype(), input.device()}));
}

Tensor adaptive_avg_pool2d(const Tensor& input, Size2d size) {
  return adaptive("adaptive_avg_pool2d", input, size,
                  [](const Tensor& x, int64_t dim) { return x.mean(dim); });
}

Tensor adaptive_max_pool2d(const Tensor& input, Size2d size) {
  return adaptive(
      "adaptive_max_pool2d", input, size,
      [](const Tensor& x, int64_t dim) { return x.max(dim).values; });
}

}  // namespace tandem::nn
