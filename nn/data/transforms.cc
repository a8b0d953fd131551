#include "nn/data/transforms.h"

#include <algorithm>
#include <cmath>
#include <new>

#include "autograd/factories.h"
#include "autograd/ops.h"
#include "autograd/tape/tensor_impl.h"
#include "tensor/fail.h"
#include "tensor/random.h"

namespace tandem::data {
namespace {

using internal::fail;

constexpr int64_t kMaxResizedValues = int64_t{1} << 30;

Size2d size_of(const char* op, const Tensor& image) {
  if (internal::array_of(image, op).rank() < 3 || image.numel() == 0) {
    fail(op, ": expected a picture [C, H, W], but got ", image.shape());
  }
  return {image.size(-2), image.size(-1)};
}

// In [0, 1). It is drawn on the host, so reading it breaks no graph.
double draw() { return internal::to_uniform<double>(internal::take_bits()); }

// Resizes the middle dimension of [outer, from, inner] with a triangle filter,
// which widens when it shrinks so that every value counts.
template <class T>
std::vector<float> resample(const std::vector<T>& values, int64_t from,
                            int64_t to, int64_t inner) {
  const int64_t outer = std::ssize(values) / (from * inner);
  const double step = static_cast<double>(from) / to;
  const double radius = std::max(step, 1.0);
  std::vector<float> result(outer * to * inner);
  std::vector<float> weights;
  for (int64_t i = 0; i < to; ++i) {
    const double center = (i + 0.5) * step;
    const auto first = std::max<int64_t>(std::llround(center - radius), 0);
    const auto end = std::min<int64_t>(std::llround(center + radius), from);
    weights.clear();
    double total = 0;
    for (int64_t j = first; j < end; ++j) {
      total += weights.emplace_back(
          std::max(1 - std::abs(j + 0.5 - center) / radius, 0.0));
    }
    for (int64_t row = 0; row < outer; ++row) {
      float* sums = &result[(row * to + i) * inner];
      for (int64_t j = first; j < end; ++j) {
        const T* source = &values[(row * from + j) * inner];
        const auto weight = static_cast<float>(weights[j - first] / total);
#pragma omp simd
        for (int64_t k = 0; k < inner; ++k) {
          sums[k] += weight * source[k];
        }
      }
    }
  }
  return result;
}

// [H, W, C] to another height and width. The axis that shrinks more goes first,
// so that what lies between is no larger than both ends.
template <class T>
std::vector<float> resample(const Tensor& pixels, Size2d to) {
  const Shape from = pixels.shape();
  const std::vector<T> values = pixels.to_vector<T>();
  if (to.height * from[1] <= 2 * from[0] * to.width) {
    return resample(resample(values, from[0], to.height, from[1] * from[2]),
                    from[1], to.width, from[2]);
  }
  return resample(resample(values, from[1], to.width, from[2]), from[0],
                  to.height, to.width * from[2]);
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

Tensor resize(const Tensor& image, int64_t shorter_side) {
  const auto [height, width] = size_of("resize", image);
  const int64_t side =
      std::clamp<int64_t>(shorter_side, -1, kMaxResizedValues + 1);
  return resize(image, height <= width
                           ? Size2d(shorter_side, side * width / height)
                           : Size2d(side * height / width, shorter_side));
}

Tensor resize(const Tensor& image, Size2d size) try {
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
  const Tensor pixels = image.permute({1, 2, 0});
  std::vector<float> values =
      bytes ? resample<uint8_t>(pixels, size) : resample<float>(pixels, size);
  for (float& value : values) {
    value += bytes ? 0.5F : 0;  // The conversion truncates.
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
  // A half goes to the even side, as in Python.
  const auto margin = [&](size_t axis) {
    return std::llrint(std::max((from[axis] - 1.0 * size[axis]) / 2, 0.0));
  };
  return crop(image, margin(0), margin(1), size);
}

Tensor random_crop(const Tensor& image, Size2d size) {
  const Size2d from = size_of("random_crop", image);
  const auto margin = [&](size_t axis) {
    const int64_t room =
        from[axis] - std::clamp<int64_t>(size[axis], 0, from[axis]);
    return static_cast<int64_t>(draw() * static_cast<double>(room + 1));
  };
  const int64_t top = margin(0);
  return crop(image, top, margin(1), size);
}

Tensor hflip(const Tensor& image) {
  size_of("hflip", image);
  return image.flip(-1);
}

Tensor random_hflip(const Tensor& image, double p) {
  size_of("random_hflip", image);
  if (!(p >= 0 && p <= 1)) {
    fail("random_hflip: p must be between 0 and 1, but is ", p);
  }
  return draw() < p ? hflip(image) : image;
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
