#include "autograd/grid_sample.h"

#include <algorithm>

#include "autograd/ops/common.h"

namespace tandem::nn {
namespace {

// From [-1, 1] to pixels, of which there are `size`.
Tensor to_pixels(const Tensor& points, int64_t size,
                 const GridSampleOptions& options) {
  const int64_t span = options.align_corners ? size - 1 : size;
  const double edge = options.align_corners ? 0 : -0.5;
  Tensor inside = (points + 1) * (span / 2.0);
  if (options.padding_mode == GridPadding::kReflection && span > 0) {
    inside = span - (inside % (2 * span) - span).abs();
  }
  const Tensor pixels = inside + edge;
  // Beyond these bounds nothing changes.
  return options.padding_mode == GridPadding::kZeros
             ? pixels.clamp(-2, size + 1)
             : pixels.clamp(0, size - 1);
}

// For each point, its row or its column, and whether the image has that one.
struct Line {
  Line(const Tensor& place, int64_t size)
      : index(place.nan_to_num().to(DType::kInt64).clamp(0, size - 1)),
        inside((place >= 0) & (place < size)) {}

  Tensor index, inside;
};

Tensor sample_at(const Tensor& input, const Tensor& grid,
                 const GridSampleOptions& options) {
  const Shape shape = input.shape(), points = grid.shape();
  const int64_t height = shape[2], width = shape[3];
  const Tensor flat = grid.flatten(1, 2).unsqueeze(1);
  const Tensor x = to_pixels(flat.select(3, 0), width, options);
  const Tensor y = to_pixels(flat.select(3, 1), height, options);
  const Tensor pixels = input.flatten(2);
  const auto read = [&](const Line& row, const Line& column) {
    const Tensor index =
        (row.index * width + column.index).expand({-1, shape[1], -1});
    return where(row.inside & column.inside, gather_in_range(pixels, 2, index),
                 0)
        .unflatten(2, {points[1], points[2]});
  };
  if (options.mode == InterpolateMode::kNearest) {
    // Adding zeros gives the grid the zero gradient that PyTorch gives it.
    return read({y.detach().round(), height}, {x.detach().round(), width}) +
           (x * 0).unflatten(2, {points[1], points[2]});
  }
  const Tensor x0 = x.detach().floor(), y0 = y.detach().floor();
  const Line left(x0, width), right(x0 + 1, width), top(y0, height),
      bottom(y0 + 1, height);
  const Tensor across = (x - x0).unflatten(2, {points[1], points[2]});
  const Tensor down = (y - y0).unflatten(2, {points[1], points[2]});
  const auto row = [&](const Line& line) {
    return read(line, left).lerp(read(line, right), across);
  };
  const Tensor upper = row(top);
  return upper.lerp(row(bottom), down);
}

}  // namespace

Tensor grid_sample(const Tensor& input, const Tensor& grid,
                   const GridSampleOptions& options) {
  const Shape& shape = shape_of("grid_sample", input);
  const Shape& points = shape_of("grid_sample", grid);
  if (shape.size() != 4 || shape[2] * shape[3] == 0 || points.size() != 4 ||
      points[0] != shape[0] || points[3] != 2) {
    fail(
        "grid_sample: expected input [N, C, H, W], with pixels, and grid [N, "
        "H', W', 2], but got ",
        shape, " and ", points);
  }
  if (widened(input.dtype()) != widened(grid.dtype()) ||
      !is_floating(input.dtype())) {
    fail("grid_sample: input and grid must have one floating-point type, not ",
         input.dtype(), " and ", grid.dtype());
  }
  if (options.mode == InterpolateMode::kBicubic ||
      options.mode == InterpolateMode::kArea) {
    fail(
        "grid_sample: the mode must be kBilinear or kNearest, not kBicubic or "
        "kArea");
  }
  // A half type cannot even count the pixels of a row.
  return in_float32("grid_sample", input, grid,
                    [&](const Tensor& x, const Tensor& places) {
                      return sample_at(x, places, options);
                    });
}

Tensor affine_grid(const Tensor& theta, const Shape& size,
                   AffineGridOptions options) {
  const Shape& shape = shape_of("affine_grid", theta);
  if (size.size() != 4 || std::ranges::min(size) < 1 ||
      shape != Shape{size[0], 2, 3} || !is_floating(theta.dtype())) {
    fail(
        "affine_grid: expected floating-point theta [N, 2, 3] and a positive "
        "size [N, C, H, W], but got ",
        theta.dtype(), " ", shape, " and ", size);
  }
  return in_float32("affine_grid", theta, [&](const Tensor& matrices) {
    const auto centres = [&](int64_t count) {
      const double last =
          options.align_corners && count > 1 ? 1 : 1 - 1.0 / count;
      return linspace(-last, last, count,
                      {matrices.dtype(), matrices.device()});
    };
    const Tensors columns = matrices.reshape({size[0], 1, 1, 2, 3}).unbind(4);
    const Tensor across = centres(size[3]).reshape({-1, 1}) * columns[0];
    return across + centres(size[2]).reshape({-1, 1, 1}) * columns[1] +
           columns[2];
  });
}

}  // namespace tandem::nn
