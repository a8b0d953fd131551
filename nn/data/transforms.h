// Prepares pictures [C, H, W] for training, as torchvision's functions do. All
// but resize() also take a batch, and treat its pictures alike.
#pragma once

#include <cstdint>
#include <vector>

#include "autograd/tensor.h"

namespace tandem::data {

// Bilinear, with antialiasing. It runs on the host and has no gradient; see
// nn::interpolate for that. A single number is the size of the shorter side.
Tensor resize(const Tensor& image, int64_t shorter_side);
Tensor resize(const Tensor& image, Size2d size);

// These three are views, and throw if the image is too small.
Tensor crop(const Tensor& image, int64_t top, int64_t left, Size2d size);
Tensor center_crop(const Tensor& image, Size2d size);
Tensor random_crop(const Tensor& image, Size2d size);

Tensor hflip(const Tensor& image);
Tensor random_hflip(const Tensor& image, double p = 0.5);

// (image - mean) / std, with one number for all channels or one for each. A
// uint8 image is first scaled to float32 in [0, 1].
Tensor normalize(const Tensor& image, const std::vector<double>& mean,
                 const std::vector<double>& std);

}  // namespace tandem::data
