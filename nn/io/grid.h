// Lays a batch of images out as one picture, as torchvision does.
//
//   make_grid(fakes, {.normalize = true, .value_range = {-1, 1}});
#pragma once

#include <cstdint>
#include <vector>

#include "autograd/tensor.h"

namespace tandem {

struct MakeGridOptions {
  int64_t nrow = 8;        // The images in each row.
  int64_t padding = 2;     // The pixels between and around them.
  bool normalize = false;  // Maps `value_range` to [0, 1].
  // {low, high}, or {} for the least and the greatest value.
  std::vector<double> value_range;
  bool scale_each = false;  // Takes that range per image, not per batch.
  double pad_value = 0;
};

// Tiles [N, C, H, W], [C, H, W] or [H, W] into a detached [C, H', W']. One
// channel becomes three, and a single image gets no padding.
Tensor make_grid(const Tensor& images, const MakeGridOptions& options = {});
Tensor make_grid(const Tensors& images, const MakeGridOptions& options = {});

}  // namespace tandem
