// Max pooling that says where each maximum was. It lists every window's
// elements, so it is slower than the poolings that do not.
#include <algorithm>
#include <vector>

#include "autograd/factories.h"
#include "autograd/function.h"
#include "autograd/op_tools.h"
#include "autograd/ops.h"
#include "nn/pooling.h"

namespace tandem::nn {
namespace {

constexpr int64_t kMaxSize = 1 << 20;

// Checks `input`, and returns the sizes of its last `count` dimensions.
Shape pooled_sizes(const char* op, const Tensor& input, size_t count) {
  const Shape shape = shape_of(op, input);
  if (count == 0 || shape.size() <= count || shape.size() > count + 2 ||
      std::count(shape.end() - count - 1, shape.end(), 0) > 0) {
    fail(op, ": input must be [N, C] or [C], and then ", count,
         " more sizes, with no 0 but N; it is ", shape);
  }
  return {shape.end() - count, shape.end()};
}

// `taps` has a table [windows, positions] for each of the last dimensions. A
// window may list a position more than once.
Extrema largest_in(const Tensor& input, const Tensors& taps) {
  const int64_t first = input.dim() - std::ssize(taps);
  const Shape from = input.shape();
  Shape shape(from.begin(), from.begin() + first);
  Tensor places = zeros({1, 1}, {DType::kInt64});
  for (const Tensor& table : taps) {
    const Tensor outer = places.unsqueeze(1).unsqueeze(3) * from[shape.size()];
    places = (outer + table.unsqueeze(1)).flatten(2).flatten(0, 1);
    shape.push_back(table.size(0));
  }
  places = places.to(input.device());
  const Tensor planes = input.flatten(first);
  const Tensor best = select_in_range(planes.detach(), first, places.flatten())
                          .unflatten(-1, places.shape())
                          .argmax(-1);
  const Tensor starts = arange(places.size(0), {.device = input.device()});
  const Tensor indices = places.flatten()[starts * places.size(1) + best];
  return {with_zero_curvature(planes.gather(-1, indices)).reshape(shape),
          indices.reshape(shape)};
}

}  // namespace

Extrema max_pool_with_indices(const Tensor& input, const Shape& kernel,
                              const MaxPoolOptions& options) {
  constexpr const char* kOp = "max_pool";
  const Shape sizes = pooled_sizes(kOp, input, kernel.size());
  Tensors taps;
  for (size_t d = 0; d < sizes.size(); ++d) {
    const auto option = [&](const Shape& given, int64_t usual) {
      return given.empty() ? usual : given[d];
    };
    const int64_t stride = option(options.stride, kernel[d]);
    const int64_t padding = option(options.padding, 0);
    const int64_t dilation = option(options.dilation, 1);
    if (std::min({kernel[d], stride, dilation}) < 1 || padding < 0 ||
        std::max({kernel[d], stride, dilation}) > kMaxSize ||
        padding > kernel[d] / 2) {
      fail(kOp, ": cannot pool by ", kernel[d], " with stride ", stride,
           ", padding ", padding, " and dilation ", dilation);
    }
    const int64_t room = sizes[d] + 2 * padding - dilation * (kernel[d] - 1) -
                         1 + (options.ceil_mode ? stride - 1 : 0);
    const int64_t count =
        std::min(room < 0 ? 0 : room / stride + 1,
                 internal::divide_up(sizes[d] + padding, stride));
    if (count == 0) {
      fail(kOp, ": a window of ", kernel, " does not fit in ", input.shape());
    }
    // A tap in the padding repeats the window's nearest one that is inside.
    const Tensor start = (arange(count) * stride - padding).unsqueeze(1);
    const Tensor lowest = maximum(-start.floor_divide(dilation), 0);
    const Tensor highest = (sizes[d] - 1 - start).floor_divide(dilation);
    check_all("max_pool: a window lies wholly in the padding",
              lowest <= highest);
    taps.push_back(start +
                   minimum(maximum(arange(kernel[d]), lowest), highest) *
                       dilation);
  }
  return largest_in(input, taps);
}

Extrema adaptive_max_pool_with_indices(const Tensor& input, const Shape& size) {
  constexpr const char* kOp = "adaptive_max_pool";
  const Shape sizes = pooled_sizes(kOp, input, size.size());
  check_floating(kOp, input);
  Tensors taps;
  for (size_t d = 0; d < sizes.size(); ++d) {
    const int64_t from = sizes[d];
    const int64_t to = size[d] == kSamePadding ? from : size[d];
    if (to < 1 || to > kMaxSize) {
      fail(kOp, ": the size must be 1 to ", kMaxSize, ", but is ", size);
    }
    const Tensor scaled = arange(to).unsqueeze(1) * from;
    taps.push_back(minimum(scaled.floor_divide(to) + arange(from / to + 2),
                           (scaled + from - 1).floor_divide(to)));
  }
  return largest_in(input, taps);
}

}  // namespace tandem::nn
