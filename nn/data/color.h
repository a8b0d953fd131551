// Changes the colours of pictures [..., 1 or 3, H, W], as torchvision's
// functions do. A picture is uint8, or floating-point from 0 to 1, and keeps
// its type. The pictures of a batch are treated alike.
#pragma once

#include <cstdint>

#include "autograd/tensor.h"

namespace tandem::data {

Tensor rgb_to_grayscale(const Tensor& image, int64_t num_output_channels = 1);

// A factor of 1 changes nothing. 0 gives black, flat grey and greyscale.
Tensor adjust_brightness(const Tensor& image, double factor);
Tensor adjust_contrast(const Tensor& image, double factor);
Tensor adjust_saturation(const Tensor& image, double factor);

// Turns the colour wheel by `factor` of a whole turn, from -0.5 to 0.5.
Tensor adjust_hue(const Tensor& image, double factor);

// The first three factors are drawn from [1 - x, 1 + x], but not below 0, and
// the turn from [-hue, hue].
struct ColorJitterOptions {
  double brightness = 0;
  double contrast = 0;
  double saturation = 0;
  double hue = 0;
};

// Makes the four adjustments in a random order.
Tensor color_jitter(const Tensor& image, const ColorJitterOptions& options);

}  // namespace tandem::data
