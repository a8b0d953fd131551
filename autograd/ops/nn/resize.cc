#include "autograd/resize.h"

#include <algorithm>
#include <cmath>
#include <new>

#include "autograd/ops/common.h"
#include "autograd/ops/nn/on_images.h"
#include "autograd/ops/nn/routines.h"
#include "autograd/ops/shape/views.h"
#include "autograd/pool.h"
#include "tensor/ops/ops.h"

namespace tandem::nn {
namespace {

using internal::ResampledDim;
using internal::Resampling;

// Keeps the arithmetic on sizes far from overflow.
constexpr int64_t kMaxSize = 1 << 24;

Resampling resampling_of(PadMode mode) {
  switch (mode) {
    case PadMode::kReflect:
      return Resampling::kReflect;
    case PadMode::kReplicate:
      return Resampling::kReplicate;
    case PadMode::kCircular:
      return Resampling::kCircular;
    default:
      return Resampling::kConstant;
  }
}

void check_amounts(const Shape& shape, int64_t dim, int64_t before,
                   int64_t after, PadMode mode) {
  const int64_t size = shape[dim];
  if (std::max(before, after) > kMaxSize || std::min(before, after) < -size ||
      before + after < -size) {
    fail("pad: the amounts ", before, " and ", after,
         " are out of range for dimension ", dim, " of shape ", shape);
  }
  // A circle is made of what cropping leaves.
  const int64_t kept =
      size + std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0);
  const int64_t most = mode == PadMode::kConstant   ? kMaxSize
                       : size == 0                  ? 0
                       : mode == PadMode::kReflect  ? size - 1
                       : mode == PadMode::kCircular ? kept
                                                    : kMaxSize;
  if (std::max(before, after) > most) {
    fail("pad: this mode can add at most ", most, " to dimension ", dim,
         " of shape ", shape, ", but the amounts are ", before, " and ", after);
  }
}

// The shape with its leading dimensions as one, after checking `factor`.
Shape as_batch(const char* op, const Tensor& input, int64_t factor) {
  const Shape& shape = shape_of(op, input);
  if (shape.size() < 3 || factor < 1 || factor > kMaxSize) {
    fail(op, ": needs [..., C, H, W] and a positive factor, but got ", shape,
         " and ", factor);
  }
  return {numel({shape.begin(), shape.end() - 3}), input.size(-3),
          input.size(-2), input.size(-1)};
}

// Channels-last `images`, with the leading dimensions of `input`.
Tensor as_images_like(const Tensor& input, const Tensor& pixels,
                      const Shape& image) {
  Shape shape = input.shape();
  std::ranges::copy(image, shape.end() - 3);
  const Tensor rows = internal::in_row_major(pixels);
  return shown_contiguous(
      (rows.is_same(pixels) ? rows.clone() : rows)
          .view({pixels.size(0), image[1], image[2], image[0]})
          .permute({0, 3, 1, 2})
          .view(shape));
}

// Keys's cubic kernel, with a = -0.75.
double cubic_weight(double distance) {
  constexpr double kA = -0.75;
  const double d = std::abs(distance);
  return d <= 1 ? ((kA + 2) * d - (kA + 3)) * d * d + 1
                : kA * (((d - 5) * d + 8) * d - 4);
}

// Each new line is a weighted sum of the four old ones around it.
Tensor cubic_along(const Tensor& x, int64_t dim,
                   const internal::ResampledAxis& axis, bool align_corners) {
  const double aligned_step =
      axis.to > 1 ? (axis.from - 1.0) / (axis.to - 1) : 0;
  Shape along = Shape::filled(4, 1);
  along[dim] = axis.to;
  std::vector<int64_t> lines(axis.to);
  std::vector<double> weights(axis.to);
  Tensor sum;
  for (const int tap : {-1, 0, 1, 2}) {
    for (int64_t i = 0; i < axis.to; ++i) {
      const double place =
          align_corners ? i * aligned_step : (i + 0.5) * axis.step - 0.5;
      const double line = std::floor(place) + tap;
      lines[i] = std::clamp<int64_t>(line, 0, axis.from - 1);
      weights[i] = cubic_weight(place - line);
    }
    const Tensor term =
        select_in_range(x, dim,
                        tensor(lines, {axis.to}, {.device = x.device()})) *
        tensor(weights, along, {x.dtype(), x.device()});
    sum = sum.defined() ? sum + term : term;
  }
  return sum;
}

Tensor averaged_along(const Tensor& x, int64_t dim, int64_t size) {
  const Tensor lines = x.transpose(dim, -1);
  Shape shape = lines.shape();
  shape.back() = size;
  return adaptive_avg_pool2d(lines.flatten(0, -2).unsqueeze(1), {1, size})
      .reshape(shape)
      .transpose(dim, -1);
}

}  // namespace

Tensor pad(const Tensor& input, const std::vector<int64_t>& amounts,
           const PadOptions& options) try {
  const Shape& shape = shape_of("pad", input);
  if (amounts.size() % 2 != 0 || amounts.size() > 2 * shape.size()) {
    fail("pad: needs two amounts for each of the last dimensions, but got ",
         amounts.size(), " for shape ", shape);
  }
  std::vector<ResampledDim> dims;
  for (size_t i = 0; i < amounts.size(); i += 2) {
    const int64_t dim = input.dim() - 1 - i / 2;
    const auto [before, after] = std::pair(amounts[i], amounts[i + 1]);
    check_amounts(shape, dim, before, after, options.mode);
    dims.push_back({dim, {shape[dim], shape[dim] + before + after, before}});
  }
  const Tensor padded =
      dims.empty() ? input.clone()
                   : resample("pad", input, resampling_of(options.mode), dims,
                              options.value);
  return options.mode == PadMode::kReflect ||
                 options.mode == PadMode::kReplicate
             ? with_zero_curvature(padded)
             : padded;
} catch (const std::bad_alloc&) {
  fail_as<OutOfMemoryError>("pad: out of memory for shape ", input.shape());
}

Tensor interpolate(const Tensor& input, const InterpolateOptions& options) {
  if (shape_of("interpolate", input).size() != 4) {
    fail("interpolate: input must be [N, C, H, W], but is ", input.shape());
  }
  const auto& [size, factor, mode, align_corners] = options;
  return interpolate_nd(
      input,
      {size ? Shape{size->height, size->width} : Shape(),
       std::vector(factor ? 1 : 0, factor.value_or(0)), mode, align_corners});
}

Tensor interpolate_nd(const Tensor& input,
                      const InterpolateNdOptions& options) try {
  const Shape& shape = shape_of("interpolate", input);
  const bool blends = options.mode != InterpolateMode::kNearest;
  const bool cubic = options.mode == InterpolateMode::kBicubic;
  if (shape.size() < 3 || shape.size() > 5 || (cubic && shape.size() != 4) ||
      numel({shape.begin() + 2, shape.end()}) == 0 ||
      (blends && !is_floating(input.dtype()))) {
    fail(
        "interpolate: input must be [N, C, ...] with pixels in 1 to 3 "
        "dimensions (2 if bicubic), "
        "and floating-point unless nearest, but is ",
        input.dtype(), " ", shape);
  }
  const std::vector<double>& factors = options.scale_factor;
  const size_t count = options.size.size() + factors.size();
  if (options.size.empty() == factors.empty() ||
      (count != 1 && count != shape.size() - 2)) {
    fail("interpolate: give either size or scale_factor, with 1 or ",
         shape.size() - 2, " numbers for input ", shape);
  }
  const bool averages = options.mode == InterpolateMode::kArea;
  if (options.align_corners && (!blends || averages)) {
    fail(
        "interpolate: align_corners is for the bilinear and bicubic modes "
        "only");
  }
  std::vector<ResampledDim> dims;
  for (int64_t dim = input.dim() - 1; dim >= 2; --dim) {
    const size_t axis = count == 1 ? 0 : dim - 2;
    const double size = factors.empty()
                            ? static_cast<double>(options.size[axis])
                            : std::floor(shape[dim] * factors[axis]);
    if (!(size >= 1 && size <= kMaxSize)) {
      fail("interpolate: dimension ", dim, " of shape ", shape,
           " cannot get the size ", size);
    }
    // PyTorch goes by the factor, unless the size comes out as one of these.
    const bool by_size = factors.empty() || options.recompute_scale_factor ||
                         (!cubic && size == shape[dim]) ||
                         (!blends && size == 2 * shape[dim]);
    const double step = by_size ? shape[dim] / size : 1 / factors[axis];
    dims.push_back({dim, {shape[dim], static_cast<int64_t>(size), 0, step}});
  }
  return in_float32("interpolate", input, [&](const Tensor& x) {
    if (averages) {
      Tensor y = x;
      for (const auto& [dim, axis] : dims) {
        y = averaged_along(y, dim, axis.to);
      }
      return y.contiguous();
    }
    if (cubic) {
      const Tensor rows =
          cubic_along(x, 3, dims[0].axis, options.align_corners);
      return cubic_along(rows, 2, dims[1].axis, options.align_corners);
    }
    return resample("interpolate", x,
                    options.align_corners ? Resampling::kLinearAligned
                    : blends              ? Resampling::kLinear
                                          : Resampling::kNearest,
                    dims);
  });
} catch (const std::bad_alloc&) {
  fail_as<OutOfMemoryError>("interpolate: out of memory for shape ",
                            input.shape());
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

Tensor unfold(const Tensor& input, Size2d kernel,
              const UnfoldOptions& options) {
  return internal::on_images("unfold", input, [&](const Tensor& images) {
    const auto [rows, columns] = options.padding;
    // It has the windows that a convolution would have.
    const Shape windows = internal::conv_shape(
        "unfold", images.shape(),
        {1, images.size(1), kernel.height, kernel.width},
        {kernel, options.stride, options.padding, options.dilation});
    Tensor x = pad(images, {columns, columns, rows, rows});
    for (const int64_t axis : {0, 1}) {
      const int64_t stride = options.stride[axis];
      Tensors taps(kernel[axis]);
      for (int64_t k = 0; k < kernel[axis]; ++k) {
        const int64_t start = k * options.dilation[axis];
        taps[k] = x.slice(axis - 2, start,
                          start + (windows[2 + axis] - 1) * stride + 1, stride);
      }
      x = stack(taps, 2).flatten(1, 2);
    }
    return x.flatten(2);
  });
}

}  // namespace tandem::nn
