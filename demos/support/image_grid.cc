#include "demos/support/image_grid.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "tensor/fail.h"

namespace tandem::demos {
namespace {

constexpr int64_t kGutter = 2;

void check_arguments(const Tensor& images, int64_t columns) {
  if (!internal::is_floating(images.dtype()) || images.dim() != 4 ||
      images.numel() == 0) {
    internal::fail(
        "image_grid: expected non-empty floating-point images [N, C, H, W], "
        "but got ",
        images.dtype(), " ", images.shape());
  }
  if (columns < 1) {
    internal::fail("image_grid: columns must be at least 1, but is ", columns);
  }
}

uint8_t to_byte(float value) {
  return value > 0 ? std::lround(std::min(value, 1.0f) * 255) : 0;
}

}  // namespace

Tensor image_grid(const Tensor& images, int64_t columns) {
  check_arguments(images, columns);
  const Shape shape = images.shape();
  const int64_t count = shape[0], channels = shape[1], height = shape[2],
                width = shape[3];
  columns = std::min(columns, count);
  const int64_t rows = (count + columns - 1) / columns;
  const int64_t grid_height = kGutter + rows * (height + kGutter);
  const int64_t grid_width = kGutter + columns * (width + kGutter);

  const std::vector<float> values =
      images.to(DType::kFloat32).to_vector<float>();
  std::vector<uint8_t> grid(channels * grid_height * grid_width);
  auto source = values.begin();
  for (int64_t image = 0; image < count; ++image) {
    const int64_t top = kGutter + image / columns * (height + kGutter);
    const int64_t left = kGutter + image % columns * (width + kGutter);
    for (int64_t channel = 0; channel < channels; ++channel) {
      for (int64_t y = top; y < top + height; ++y, source += width) {
        std::transform(source, source + width,
                       &grid[(channel * grid_height + y) * grid_width + left],
                       to_byte);
      }
    }
  }
  return tensor(grid, {channels, grid_height, grid_width});
}

}  // namespace tandem::demos
