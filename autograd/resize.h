// Ops that give images another size without weights: padding, interpolation,
// pixel shuffling and unfolding.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "autograd/conv.h"

namespace tandem::nn {

struct PadOptions {
  PadMode mode = PadMode::kConstant;
  double value = 0;
};

// `amounts` has a pair for each of the last dimensions, the very last first:
// {left, right, top, bottom}. A negative amount crops.
Tensor pad(const Tensor& input, const std::vector<int64_t>& amounts,
           const PadOptions& options = {});

// kArea is adaptive average pooling.
enum class InterpolateMode { kNearest, kBilinear, kBicubic, kArea };

// Give either the size or the factor.
struct InterpolateOptions {
  std::optional<Size2d> size;
  std::optional<double> scale_factor;
  InterpolateMode mode = InterpolateMode::kNearest;
  bool align_corners = false;  // For kBilinear and kBicubic.
};

// `input` is [N, C, H, W].
Tensor interpolate(const Tensor& input, const InterpolateOptions& options);

// Give either sizes or factors: one for each dimension after the channels, or
// one for all of them.
struct InterpolateNdOptions {
  Shape size;
  std::vector<double> scale_factor;
  // kBilinear is linear along each dimension. kBicubic is for images only.
  InterpolateMode mode = InterpolateMode::kNearest;
  bool align_corners = false;
  bool recompute_scale_factor = false;  // The factors only give the sizes.
};

// interpolate() for [N, C, L], [N, C, H, W] and [N, C, D, H, W].
Tensor interpolate_nd(const Tensor& input, const InterpolateNdOptions& options);

// [..., C r r, H, W] to [..., C, H r, W r], and back.
Tensor pixel_shuffle(const Tensor& input, int64_t factor);
Tensor pixel_unshuffle(const Tensor& input, int64_t factor);

struct UnfoldOptions {
  Size2d dilation = 1;
  Size2d padding = 0;
  Size2d stride = 1;
};

// im2col: each window of [N, C, H, W] as a column of [N, C kH kW, windows]. N
// may be left out.
Tensor unfold(const Tensor& input, Size2d kernel,
              const UnfoldOptions& options = {});

}  // namespace tandem::nn
