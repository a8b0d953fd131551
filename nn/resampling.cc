#include "nn/resampling.h"

#include <algorithm>
#include <cmath>
#include <new>

#include "autograd/factories.h"
#include "autograd/ops.h"
#include "autograd/tape/tensor_impl.h"
#include "tensor/fail.h"

namespace tandem::nn {
namespace {

using internal::array_of;
using internal::fail;

// Keeps the arithmetic on sizes far from overflow.
constexpr int64_t kMaxSize = 1 << 24;

// index_select, done in the order of memory: a channels-last image then moves
// whole pixels, and stays channels-last.
Tensor take(const Tensor& x, int64_t dim, const std::vector<int64_t>& indices) {
  const Shape order = memory_order(array_of(x).layout());
  Shape inverse = order;
  for (int64_t i = 0; i < x.dim(); ++i) {
    inverse[order[i]] = i;
  }
  return x.permute(order)
      .index_select(inverse[dim], tensor(indices, {std::ssize(indices)}))
      .permute(inverse);
}

Tensor pad_with_value(const Tensor& x, int64_t dim, int64_t before,
                      int64_t after, double value) {
  const auto border = [&](int64_t amount) {
    Shape shape = x.shape();
    shape[dim] = std::max<int64_t>(amount, 0);
    return full({}, value, {x.dtype(), x.device()}).expand(shape);
  };
  return cat({border(before),
              x.slice(dim, std::max<int64_t>(-before, 0),
                      x.size(dim) + std::min<int64_t>(after, 0)),
              border(after)},
             dim);
}

Tensor pad_from_inside(const Tensor& x, int64_t dim, int64_t before,
                       int64_t after, PadMode mode) {
  const int64_t size = x.size(dim);
  // A circle is made of what cropping leaves.
  const int64_t first = std::max<int64_t>(-before, 0);
  const int64_t kept = size - first + std::min<int64_t>(after, 0);
  const int64_t most = size == 0                    ? 0
                       : mode == PadMode::kReflect  ? size - 1
                       : mode == PadMode::kCircular ? kept
                                                    : kMaxSize;
  if (std::max(before, after) > most) {
    fail("pad: this mode can add at most ", most, " to dimension ", dim,
         " of shape ", x.shape(), ", but the amounts are ", before, " and ",
         after);
  }
  std::vector<int64_t> indices;
  for (int64_t i = -before; i < size + after; ++i) {
    indices.push_back(
        mode == PadMode::kReplicate  ? std::clamp<int64_t>(i, 0, size - 1)
        : mode == PadMode::kCircular ? first + (i - first + kept) % kept
        : i < size                   ? std::abs(i)
                                     : 2 * (size - 1) - i);
  }
  return take(x, dim, indices);
}

Tensor nearest(const Tensor& x, int64_t dim, int64_t size, double step) {
  std::vector<int64_t> indices(size);
  for (int64_t i = 0; i < size; ++i) {
    // In float, as PyTorch's is: the rounding decides between neighbours.
    const float source = static_cast<float>(i) * static_cast<float>(step);
    indices[i] = std::min(static_cast<int64_t>(source), x.size(dim) - 1);
  }
  return take(x, dim, indices);
}

Tensor linear(const Tensor& x, int64_t dim, int64_t size, double step,
              bool align_corners) {
  const int64_t last = x.size(dim) - 1;
  std::vector<int64_t> lower(size), upper(size);
  std::vector<double> weights(size);
  for (int64_t i = 0; i < size; ++i) {
    const double source = align_corners ? static_cast<double>(i * last) /
                                              std::max<int64_t>(size - 1, 1)
                                        : std::max((i + 0.5) * step - 0.5, 0.0);
    lower[i] = std::min(static_cast<int64_t>(source), last);
    upper[i] = std::min(lower[i] + 1, last);
    weights[i] = source - lower[i];
  }
  return take(x, dim, lower)
      .lerp(take(x, dim, upper),
            tensor(weights, dim == 2 ? Shape{size, 1} : Shape{size},
                   {x.dtype(), x.device()}));
}

// The shape with its leading dimensions as one, after checking `factor`.
Shape as_batch(const char* op, const Tensor& input, int64_t factor) {
  const Shape& shape = array_of(input, op).shape();
  if (shape.size() < 3 || factor < 1 || factor > kMaxSize) {
    fail(op, ": needs [..., C, H, W] and a positive factor, but got ", shape,
         " and ", factor);
  }
  return {internal::numel({shape.begin(), shape.end() - 3}), input.size(-3),
          input.size(-2), input.size(-1)};
}

// Channels-last `images`, with the leading dimensions of `input`.
Tensor as_images_like(const Tensor& input, const Tensor& pixels,
                      const Shape& image) {
  Shape shape = input.shape();
  std::ranges::copy(image, shape.end() - 3);
  return pixels.reshape({pixels.size(0), image[1], image[2], image[0]})
      .permute({0, 3, 1, 2})
      .reshape(shape);
}

}  // namespace

Tensor pad(const Tensor& input, const std::vector<int64_t>& amounts,
           const PadOptions& options) try {
  const Shape& shape = array_of(input, "pad").shape();
  if (amounts.size() % 2 != 0 || amounts.size() > 2 * shape.size()) {
    fail("pad: needs two amounts for each of the last dimensions, but got ",
         amounts.size(), " for shape ", shape);
  }
  Tensor x = input;
  for (size_t i = 0; i < amounts.size(); i += 2) {
    const int64_t dim = input.dim() - 1 - i / 2;
    const auto [before, after] = std::pair(amounts[i], amounts[i + 1]);
    if (std::max(before, after) > kMaxSize ||
        std::min(before, after) < -shape[dim] || before + after < -shape[dim]) {
      fail("pad: the amounts ", before, " and ", after,
           " are out of range for dimension ", dim, " of shape ", shape);
    }
    x = options.mode == PadMode::kConstant
            ? pad_with_value(x, dim, before, after, options.value)
            : pad_from_inside(x, dim, before, after, options.mode);
  }
  return amounts.empty() ? x.clone() : x;
} catch (const std::bad_alloc&) {
  fail("pad: out of memory for shape ", input.shape());
}

Tensor interpolate(const Tensor& input, const InterpolateOptions& options) try {
  const Shape& shape = array_of(input, "interpolate").shape();
  const bool bilinear = options.mode == InterpolateMode::kBilinear;
  if (shape.size() != 4 || shape[2] == 0 || shape[3] == 0 ||
      (bilinear && !internal::is_floating(input.dtype()))) {
    fail(
        "interpolate: input must be [N, C, H, W], with pixels, and floating-"
        "point if bilinear, but is ",
        input.dtype(), " ", shape);
  }
  if (options.size.has_value() == options.scale_factor.has_value()) {
    fail("interpolate: give either size or scale_factor");
  }
  if (options.align_corners && !bilinear) {
    fail("interpolate: align_corners is for the bilinear mode only");
  }
  Tensor x = input;
  for (const int64_t dim : {3, 2}) {
    const double size = options.size
                            ? static_cast<double>((*options.size)[dim - 2])
                            : std::floor(shape[dim] * *options.scale_factor);
    if (!(size >= 1 && size <= kMaxSize)) {
      fail("interpolate: dimension ", dim, " of shape ", shape,
           " cannot get the size ", size);
    }
    // PyTorch goes by the factor, unless the size comes out as one of these.
    const bool by_size = options.size || size == shape[dim] ||
                         (!bilinear && size == 2 * shape[dim]);
    const double step = by_size ? shape[dim] / size : 1 / *options.scale_factor;
    x = bilinear ? linear(x, dim, size, step, options.align_corners)
                 : nearest(x, dim, size, step);
  }
  return x;
} catch (const std::bad_alloc&) {
  fail("interpolate: out of memory for shape ", input.shape());
}

Tensor pixel_shuffle(const Tensor& input, int64_t factor) {
  const Shape s = as_batch("pixel_shuffle", input, factor);
  if (s[1] % (factor * factor) != 0) {
    fail("pixel_shuffle: the channels of ", input.shape(),
         " must be a multiple of ", factor, " squared");
  }
  const int64_t channels = s[1] / (factor * factor);
  return as_images_like(
      input,
      input.reshape({s[0], channels, factor, factor, s[2], s[3]})
          .permute({0, 4, 2, 5, 3, 1}),
      {channels, s[2] * factor, s[3] * factor});
}

Tensor pixel_unshuffle(const Tensor& input, int64_t factor) {
  const Shape s = as_batch("pixel_unshuffle", input, factor);
  if (s[2] % factor != 0 || s[3] % factor != 0) {
    fail("pixel_unshuffle: the sides of ", input.shape(),
         " must be multiples of ", factor);
  }
  const int64_t height = s[2] / factor;
  const int64_t width = s[3] / factor;
  return as_images_like(
      input,
      input.reshape({s[0], s[1], height, factor, width, factor})
          .permute({0, 2, 4, 1, 3, 5}),
      {s[1] * factor * factor, height, width});
}

}  // namespace tandem::nn
