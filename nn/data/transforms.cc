#include "nn/data/transforms.h"

#include <algorithm>
#include <cmath>
#include <new>

#include "autograd/factories.h"
#include "autograd/grad_mode.h"
#include "autograd/ops.h"
#include "autograd/precision.h"
#include "autograd/tape/tensor_impl.h"
#include "nn/data/draw.h"
#include "tensor/fail.h"

namespace tandem::data {
namespace {

using internal::draw;
using internal::fail;

constexpr int64_t kMaxResizedValues = int64_t{1} << 30;

Size2d size_of(const char* op, const Tensor& image) {
  if (internal::array_of(image, op).rank() < 3 || image.numel() == 0) {
    fail(op, ": expected a picture [C, H, W], but got ", image.shape());
  }
  return {image.size(-2), image.size(-1)};
}

// The weight of a pixel at the distance `x`: a triangle, or Keys' cubic with
// a = -0.5.
double filter(bool cubic, double x) {
  if (!cubic) {
    return std::max(1 - x, 0.0);
  }
  return x < 1   ? (1.5 * x - 2.5) * x * x + 1
         : x < 2 ? ((-0.5 * x + 2.5) * x - 4) * x + 2
                 : 0;
}

// The pixels that make pixel `i` of a resized row. The filter widens when the
// row shrinks, so that every pixel counts.
struct Window {
  void move_to(int64_t i, int64_t from, int64_t to, bool cubic) {
    const double step = static_cast<double>(from) / to;
    const double stretch = std::max(step, 1.0);
    const double radius = cubic ? 2 * stretch : stretch;
    const double center = (i + 0.5) * step;
    first = std::max<int64_t>(std::llround(center - radius), 0);
    end = std::min<int64_t>(std::llround(center + radius), from);
    weights.clear();
    total = 0;
    for (int64_t j = first; j < end; ++j) {
      total += weights.emplace_back(
          filter(cubic, std::abs(j + 0.5 - center) / stretch));
    }
  }
  double weight(int64_t j) const { return weights[j - first] / total; }

  int64_t first = 0, end = 0;
  std::vector<float> weights;
  double total = 0;
};

// Resizes the last dimension of [C, H, W] with ops that have gradients.
Tensor resample_rows(const Tensor& image, int64_t to, bool cubic) {
  std::vector<Window> windows(to);
  int64_t taps = 0;
  for (int64_t i = 0; i < to; ++i) {
    windows[i].move_to(i, image.size(2), to, cubic);
    taps = std::max(taps, windows[i].end - windows[i].first);
  }
  std::vector<int64_t> columns;
  std::vector<double> weights;
  for (const Window& window : windows) {
    for (int64_t j = window.first; j < window.first + taps; ++j) {
      columns.push_back(std::min(j, window.end - 1));
      weights.push_back(j < window.end ? window.weight(j) : 0);
    }
  }
  return (image.index_select(2, tensor(columns, {to * taps}))
              .unflatten(2, {to, taps}) *
          image.new_tensor(weights, {to, taps}))
      .sum(3);
}

// Resizes the middle dimension of [outer, from, inner].
template <class T>
std::vector<float> resample(const std::vector<T>& values, int64_t from,
                            int64_t to, int64_t inner, bool cubic) {
  const int64_t outer = std::ssize(values) / (from * inner);
  std::vector<float> result(outer * to * inner);
  Window window;
  for (int64_t i = 0; i < to; ++i) {
    window.move_to(i, from, to, cubic);
    for (int64_t row = 0; row < outer; ++row) {
      float* sums = &result[(row * to + i) * inner];
      for (int64_t j = window.first; j < window.end; ++j) {
        const T* source = &values[(row * from + j) * inner];
        const auto weight = static_cast<float>(window.weight(j));
#pragma omp simd
        for (int64_t k = 0; k < inner; ++k) {
          sums[k] += weight * source[k];
        }
      }
    }
  }
  return result;
}

// Rounds and clamps to [0, 255], since a cubic filter overshoots at edges.
void round_to_bytes(std::vector<float>& values) {
  for (float& value : values) {
    value = static_cast<uint8_t>(std::clamp(value + 0.5F, 0.0F, 255.0F));
  }
}

// Resizes [H, W, C] to the height and width `to`, one axis at a time.
template <class T>
std::vector<float> resample(const Tensor& pixels, Size2d to, bool cubic) {
  const Shape from = pixels.shape();
  const std::vector<T> values = pixels.to_vector<T>();
  // For bicubic uint8, match Pillow: resize the width first and round to bytes.
  // In other cases, or if that intermediate would be far larger than the input
  // and the output, the axis that shrinks more goes first.
  const bool as_pillow = cubic && std::is_same_v<T, uint8_t>;
  const bool down_first =
      as_pillow ? from[0] * to.width >
                      16 * std::max(from[0] * from[1], to.height * to.width)
                : to.height * from[1] <= 2 * from[0] * to.width;
  std::vector<float> half =
      down_first
          ? resample(values, from[0], to.height, from[1] * from[2], cubic)
          : resample(values, from[1], to.width, from[2], cubic);
  if (as_pillow) {
    round_to_bytes(half);
  }
  return down_first
             ? resample(half, from[1], to.width, from[2], cubic)
             : resample(half, from[0], to.height, to.width * from[2], cubic);
}

void check_bounds(const char* name, std::pair<double, double> bounds) {
  const auto [low, high] = bounds;
  if (!(low > 0 && low <= high && std::isfinite(high))) {
    fail("random_resized_crop: ", name, " must be two positive numbers, ",
         "the smaller first, but is (", low, ", ", high, ")");
  }
}

Tensor random_part(const Tensor& image,
                   const RandomResizedCropOptions& options) {
  const auto [height, width] = size_of("random_resized_crop", image);
  const auto [narrowest, widest] = options.ratio;
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double area =
        draw(options.scale.first, options.scale.second) * height * width;
    const double ratio = std::exp(draw(std::log(narrowest), std::log(widest)));
    const double rows = std::rint(std::sqrt(area / ratio));
    const double columns = std::rint(std::sqrt(area * ratio));
    if (rows >= 1 && rows <= height && columns >= 1 && columns <= width) {
      return random_crop(image, {std::llrint(rows), std::llrint(columns)});
    }
  }
  const auto fitted = [](double wanted, int64_t room) {
    return std::llrint(std::clamp<double>(wanted, 1, room));
  };
  const Size2d part(fitted(width / narrowest, height),
                    fitted(height * widest, width));
  return crop(image, (height - part.height) / 2, (width - part.width) / 2,
              part);
}

Tensor flip_by_chance(const char* op, const Tensor& image, int64_t dim,
                      double p) {
  size_of(op, image);
  if (!(p >= 0 && p <= 1)) {
    fail(op, ": p must be between 0 and 1, but is ", p);
  }
  return draw() < p ? image.flip(dim) : image;
}

Tensor per_channel(const Tensor& image, const std::vector<double>& values) {
  if (values.size() != 1 && std::ssize(values) != image.size(-3)) {
    fail("normalize: got ", values.size(), " numbers for the channels of ",
         image.shape());
  }
  return tensor(values, {std::ssize(values), 1, 1},
                {image.dtype(), image.device()});
}

}  // namespace

Tensor resize(const Tensor& image, int64_t shorter_side,
              ResizeOptions options) {
  const auto [height, width] = size_of("resize", image);
  const int64_t side =
      std::clamp<int64_t>(shorter_side, -1, kMaxResizedValues + 1);
  return resize(image,
                height <= width ? Size2d(shorter_side, side * width / height)
                                : Size2d(side * height / width, shorter_side),
                options);
}

Tensor resize(const Tensor& image, Size2d size, ResizeOptions options) try {
  const Size2d from = size_of("resize", image);
  const bool bytes = image.dtype() == DType::kUInt8;
  if (image.dim() != 3 || !(bytes || internal::is_floating(image.dtype()))) {
    fail("resize: expected uint8 or floating-point [C, H, W], but got ",
         image.dtype(), " ", image.shape());
  }
  if (size.height < 1 || size.width < 1 ||
      size.height > kMaxResizedValues / image.size(0) / size.width) {
    fail("resize: ", image.shape(), " cannot get the size ", size,
         "; the result must have 1 to ", kMaxResizedValues, " values");
  }
  if (from == size) {
    return image;
  }
  const bool cubic = options.interpolation == InterpolationMode::kBicubic;
  if (image.requires_grad() && is_grad_enabled()) {
    const Tensor across = resample_rows(widened(image), size.width, cubic);
    return resample_rows(across.transpose(1, 2), size.height, cubic)
        .transpose(1, 2)
        .to(image.dtype());
  }
  const Tensor pixels = image.permute({1, 2, 0});
  std::vector<float> values = bytes ? resample<uint8_t>(pixels, size, cubic)
                                    : resample<float>(pixels, size, cubic);
  if (bytes) {
    round_to_bytes(values);
  }
  return tensor(values, {size.height, size.width, image.size(0)},
                {image.dtype(), image.device()})
      .permute({2, 0, 1});
} catch (const std::bad_alloc&) {
  internal::fail_as<OutOfMemoryError>("resize: out of memory for ",
                                      image.shape(), " at the size ", size);
}

Tensor crop(const Tensor& image, int64_t top, int64_t left, Size2d size) {
  const auto [height, width] = size_of("crop", image);
  if (top < 0 || left < 0 || size.height < 1 || size.width < 1 ||
      size.height > height - top || size.width > width - left) {
    fail("crop: ", size, " pixels from row ", top, " and column ", left,
         " do not fit in ", image.shape());
  }
  return image.narrow(-2, top, size.height).narrow(-1, left, size.width);
}

Tensor center_crop(const Tensor& image, Size2d size) {
  const Size2d from = size_of("center_crop", image);
  // Rounds half to even, as Python's round() does.
  const auto margin = [&](size_t axis) {
    return std::llrint(std::max((from[axis] - 1.0 * size[axis]) / 2, 0.0));
  };
  return crop(image, margin(0), margin(1), size);
}

Tensor random_crop(const Tensor& image, Size2d size) {
  const Size2d from = size_of("random_crop", image);
  const auto margin = [&](size_t axis) {
    return internal::draw_up_to(from[axis] -
                                std::clamp<int64_t>(size[axis], 0, from[axis]));
  };
  const int64_t top = margin(0);
  return crop(image, top, margin(1), size);
}

Tensor random_resized_crop(const Tensor& image, Size2d size,
                           const RandomResizedCropOptions& options) {
  check_bounds("scale", options.scale);
  check_bounds("ratio", options.ratio);
  return resize(random_part(image, options), size, {options.interpolation});
}

Tensor hflip(const Tensor& image) {
  size_of("hflip", image);
  return image.flip(-1);
}

Tensor random_hflip(const Tensor& image, double p) {
  return flip_by_chance("random_hflip", image, -1, p);
}

Tensor vflip(const Tensor& image) {
  size_of("vflip", image);
  return image.flip(-2);
}

Tensor random_vflip(const Tensor& image, double p) {
  return flip_by_chance("random_vflip", image, -2, p);
}

Tensor normalize(const Tensor& image, const std::vector<double>& mean,
                 const std::vector<double>& std) {
  size_of("normalize", image);
  const Tensor x = image.dtype() == DType::kUInt8 ? image / 255.0 : image;
  if (!internal::is_floating(x.dtype()) || std::ranges::count(std, 0.0) > 0) {
    fail(
        "normalize: needs a uint8 or floating-point picture, and no std of 0; ",
        "the picture is ", x.dtype());
  }
  return (x - per_channel(x, mean)) / per_channel(x, std);
}

}  // namespace tandem::data
