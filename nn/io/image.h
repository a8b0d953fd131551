// Reads and writes pictures.
#pragma once

#include <cstdint>
#include <string>

#include "autograd/tensor.h"
#include "nn/io/grid.h"

namespace tandem {

struct LoadImageOptions {
  int64_t channels = 3;  // Or 1, for grey.
  // Turns a photograph upright by its EXIF data. A TIFF is always turned by its
  // own tag, as in Pillow.
  bool apply_exif_orientation = false;
};

// A PNG, JPEG, BMP, GIF, WebP, TIFF or PNM image, whatever its name says, as
// uint8 [channels, H, W]. Of several frames or pages, it is the first. Alpha is
// dropped, and 16 bits are scaled to 8. Gamma and colour profiles are not
// applied. A file that is cut off or cannot be decoded is an Error that names
// it and the cause. Damage that decoding gets past is a warning.
Tensor load_image(const std::string& path, LoadImageOptions options = {});

// Saves uint8 [1, H, W] as a grey PNG, or uint8 [3, H, W] as an RGB one,
// whatever the extension of `path`. The file appears whole or not at all: on an
// Error, what `path` held is untouched.
//
// Floating-point images, and a uint8 batch [N, C, H, W], are first laid out by
// make_grid(), and a fourth channel is alpha. Floats are clamped to [0, 1],
// from black to white, and NaN is black.
void save_image(const Tensor& images, const std::string& path,
                const MakeGridOptions& options = {});

}  // namespace tandem
