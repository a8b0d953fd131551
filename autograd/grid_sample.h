// Warping images, as spatial transformers do (Jaderberg et al., 2015). A grid
// holds points (x, y), with -1 and 1 at the edges of the image.
#pragma once

#include "autograd/resize.h"
#include "autograd/tensor.h"

namespace tandem::nn {

enum class GridPadding { kZeros, kBorder, kReflection };

struct GridSampleOptions {
  InterpolateMode mode = InterpolateMode::kBilinear;  // Or kNearest.
  GridPadding padding_mode = GridPadding::kZeros;
  bool align_corners = false;  // -1 and 1 are the centres of the outer pixels.
};

// Reads `input` [N, C, H, W] at the points of `grid` [N, H', W', 2].
Tensor grid_sample(const Tensor& input, const Tensor& grid,
                   const GridSampleOptions& options = {});

struct AffineGridOptions {
  bool align_corners = false;
};

// Where the matrices `theta` [N, 2, 3] take the pixels of images of `size`,
// which is [N, C, H, W].
Tensor affine_grid(const Tensor& theta, const Shape& size,
                   AffineGridOptions options = {});

}  // namespace tandem::nn
