// Prepares pictures [C, H, W] for training, as torchvision's functions do. All
// that do not resize also take a batch, and treat its pictures alike.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "autograd/tensor.h"

namespace tandem::data {

// Pillow's filters, whose bicubic one is softer than nn::interpolate's. As in
// Pillow, it clamps bytes after each of its two passes.
enum class InterpolationMode { kBilinear, kBicubic };

struct ResizeOptions {
  InterpolationMode interpolation = InterpolationMode::kBilinear;
};

// Resizes with antialiasing, on the host unless the image needs a gradient. A
// single number is the size of the shorter side.
Tensor resize(const Tensor& image, int64_t shorter_side,
              ResizeOptions options = {});
Tensor resize(const Tensor& image, Size2d size, ResizeOptions options = {});

// These three are views, and throw if the image is too small.
Tensor crop(const Tensor& image, int64_t top, int64_t left, Size2d size);
Tensor center_crop(const Tensor& image, Size2d size);
Tensor random_crop(const Tensor& image, Size2d size);

struct RandomResizedCropOptions {
  std::pair<double, double> scale{0.08, 1};        // Shares of the area.
  std::pair<double, double> ratio{0.75, 4.0 / 3};  // Of width to height.
  InterpolationMode interpolation = InterpolationMode::kBilinear;
};

// Crops a region of random area, aspect ratio and position, and resizes it to
// `size`. After ten draws that do not fit, it falls back to a centre crop.
Tensor random_resized_crop(const Tensor& image, Size2d size,
                           const RandomResizedCropOptions& options = {});

Tensor hflip(const Tensor& image);
Tensor random_hflip(const Tensor& image, double p = 0.5);
Tensor vflip(const Tensor& image);
Tensor random_vflip(const Tensor& image, double p = 0.5);

// (image - mean) / std, with one number for all channels or one for each. A
// uint8 image is first scaled to float32 in [0, 1].
Tensor normalize(const Tensor& image, const std::vector<double>& mean,
                 const std::vector<double>& std);

}  // namespace tandem::data
