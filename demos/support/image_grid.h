// Lays a batch of images out as one picture, for save_image().
#pragma once

#include <cstdint>

#include "tandem.h"

namespace tandem::demos {

// Turns floating-point `images` [N, C, H, W] into uint8 [C, H', W'], row by row
// and at most `columns` to a row, with 2 black pixels between and around them.
// 0 is black and 1 is white. Values beyond those are clamped, and NaN is black.
Tensor image_grid(const Tensor& images, int64_t columns);

}  // namespace tandem::demos
