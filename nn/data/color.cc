#include "nn/data/color.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "autograd/ops.h"
#include "autograd/tape/tensor_impl.h"
#include "nn/data/draw.h"
#include "tensor/fail.h"

namespace tandem::data {
namespace {

using internal::fail;

bool is_bytes(const Tensor& image) { return image.dtype() == DType::kUInt8; }

void check_picture(const char* op, const Tensor& image) {
  if (internal::array_of(image, op).rank() < 3 ||
      (image.size(-3) != 1 && image.size(-3) != 3) ||
      !(is_bytes(image) || internal::is_floating(image.dtype()))) {
    fail(op, ": expected uint8 or floating-point [..., 1 or 3, H, W], ",
         "but got ", image.dtype(), " ", image.shape());
  }
}

void check_factor(const char* op, const char* name, double factor) {
  if (!(factor >= 0 && std::isfinite(factor))) {
    fail(op, ": ", name, " must be finite and not negative, but is ", factor);
  }
}

Tensor as_reals(const Tensor& image) {
  return is_bytes(image) ? image.to(DType::kFloat32) : image;
}

Tensor grey(const Tensor& image) {
  if (image.size(-3) == 1) {
    return image;
  }
  const Tensors rgb = as_reals(image).split(1, -3);
  return (0.2989 * rgb[0] + 0.587 * rgb[1] + 0.114 * rgb[2]).to(image.dtype());
}

// factor * image + base_part, clamped. `base_part` is (1 - factor) * the base.
Tensor blend(const Tensor& image, const TensorOrScalar& base_part,
             double factor) {
  return (factor * as_reals(image) + base_part)
      .clamp(0, is_bytes(image) ? 255 : 1)
      .to(image.dtype());
}

}  // namespace

Tensor rgb_to_grayscale(const Tensor& image, int64_t num_output_channels) {
  check_picture("rgb_to_grayscale", image);
  if (num_output_channels != 1 && num_output_channels != 3) {
    fail("rgb_to_grayscale: num_output_channels must be 1 or 3, but is ",
         num_output_channels);
  }
  return cat(Tensors(num_output_channels, grey(image)), -3);
}

Tensor adjust_brightness(const Tensor& image, double factor) {
  check_picture("adjust_brightness", image);
  check_factor("adjust_brightness", "the factor", factor);
  return blend(image, 0, factor);
}

Tensor adjust_contrast(const Tensor& image, double factor) {
  check_picture("adjust_contrast", image);
  check_factor("adjust_contrast", "the factor", factor);
  const Tensor mean = as_reals(grey(image)).mean({-3, -2, -1}, true);
  return blend(image, (1 - factor) * mean, factor);
}

Tensor adjust_saturation(const Tensor& image, double factor) {
  check_picture("adjust_saturation", image);
  check_factor("adjust_saturation", "the factor", factor);
  return image.size(-3) == 1
             ? image
             : blend(image, (1 - factor) * as_reals(grey(image)), factor);
}

// In HSV, the hue goes round in six parts: from red to yellow, green, cyan,
// blue and magenta. The largest and the smallest channel stay as they are.
Tensor adjust_hue(const Tensor& image, double factor) {
  check_picture("adjust_hue", image);
  if (!(std::abs(factor) <= 0.5)) {
    fail("adjust_hue: the factor must be from -0.5 to 0.5, but is ", factor);
  }
  if (image.size(-3) == 1) {
    return image;
  }
  const Tensors rgb = as_reals(image).split(1, -3);
  const Tensor &r = rgb[0], &g = rgb[1], &b = rgb[2];
  const Tensor top = maximum(maximum(r, g), b);
  const Tensor chroma = top - minimum(minimum(r, g), b);
  const Tensor unit = where(chroma > 0, chroma, 1);
  const Tensor hue =
      where(top == r, (g - b) / unit,
            where(top == g, 2 + (b - r) / unit, 4 + (r - g) / unit));

  Tensors channels;
  for (const int offset : {5, 3, 1}) {
    const Tensor part = (hue + (6 * factor + offset)) % 6;
    channels.push_back(top - chroma * minimum(part, 4 - part).clamp(0, 1));
  }
  const Tensor turned = cat(channels, -3);
  return is_bytes(image) ? turned.round().to(DType::kUInt8) : turned;
}

Tensor color_jitter(const Tensor& image, const ColorJitterOptions& options) {
  constexpr const char* kName = "color_jitter";
  check_picture(kName, image);
  check_factor(kName, "brightness", options.brightness);
  check_factor(kName, "contrast", options.contrast);
  check_factor(kName, "saturation", options.saturation);
  if (!(options.hue >= 0 && options.hue <= 0.5)) {
    fail(kName, ": hue must be from 0 to 0.5, but is ", options.hue);
  }
  std::array changes{std::pair(&adjust_brightness, options.brightness),
                     std::pair(&adjust_contrast, options.contrast),
                     std::pair(&adjust_saturation, options.saturation),
                     std::pair(&adjust_hue, options.hue)};
  for (int64_t i = std::ssize(changes) - 1; i > 0; --i) {
    std::swap(changes[i], changes[internal::draw_up_to(i)]);
  }
  Tensor result = image;
  for (const auto& [adjust, reach] : changes) {
    if (reach > 0) {
      result = adjust(
          result, adjust == &adjust_hue
                      ? internal::draw(-reach, reach)
                      : internal::draw(std::max(1 - reach, 0.0), 1 + reach));
    }
  }
  return result;
}

}  // namespace tandem::data
