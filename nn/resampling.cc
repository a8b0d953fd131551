#include "nn/resampling.h"

#include <algorithm>
#include <cmath>
#include <new>

#include "autograd/ops/resample.h"
#include "autograd/tape/tensor_impl.h"
#include "tensor/fail.h"

namespace tandem::nn {
namespace {

using internal::array_of;
using internal::fail;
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
  std::vector<ResampledDim> dims;
  for (size_t i = 0; i < amounts.size(); i += 2) {
    const int64_t dim = input.dim() - 1 - i / 2;
    const auto [before, after] = std::pair(amounts[i], amounts[i + 1]);
    check_amounts(shape, dim, before, after, options.mode);
    dims.push_back({dim, {shape[dim], shape[dim] + before + after, before}});
  }
  return dims.empty() ? input.clone()
                      : resample("pad", input, resampling_of(options.mode),
                                 dims, options.value);
} catch (const std::bad_alloc&) {
  internal::fail_as<OutOfMemoryError>("pad: out of memory for shape ", input.shape());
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
  std::vector<ResampledDim> dims;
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
    dims.push_back({dim, {shape[dim], static_cast<int64_t>(size), 0, step}});
  }
  return resample("interpolate", input,
                  options.align_corners ? Resampling::kLinearAligned
                  : bilinear            ? Resampling::kLinear
                                        : Resampling::kNearest,
                  dims);
} catch (const std::bad_alloc&) {
  internal::fail_as<OutOfMemoryError>("interpolate: out of memory for shape ", input.shape());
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
