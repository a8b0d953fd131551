// Ops that give images another size without weights: padding, interpolation
// and pixel shuffling.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "autograd/windows.h"
#include "nn/module.h"

namespace tandem {
namespace nn {

struct PadOptions {
  PadMode mode = PadMode::kConstant;
  double value = 0;
};

// `amounts` has a pair for each of the last dimensions, the very last first:
// {left, right, top, bottom}. A negative amount crops.
Tensor pad(const Tensor& input, const std::vector<int64_t>& amounts,
           const PadOptions& options = {});

enum class InterpolateMode { kNearest, kBilinear };

// Give either the size or the factor.
struct InterpolateOptions {
  std::optional<Size2d> size;
  std::optional<double> scale_factor;
  InterpolateMode mode = InterpolateMode::kNearest;
  bool align_corners = false;  // Bilinear only.
};

// `input` is [N, C, H, W].
Tensor interpolate(const Tensor& input, const InterpolateOptions& options);

// [..., C r r, H, W] to [..., C, H r, W r], and back.
Tensor pixel_shuffle(const Tensor& input, int64_t factor);
Tensor pixel_unshuffle(const Tensor& input, int64_t factor);

// One amount for all sides of an image, or {left, right, top, bottom}.
struct Padding2d {
  Padding2d(int64_t all)  // NOLINT(google-explicit-constructor)
      : Padding2d(all, all, all, all) {}
  Padding2d(int64_t left, int64_t right, int64_t top, int64_t bottom)
      : left(left), right(right), top(top), bottom(bottom) {}

  int64_t left, right, top, bottom;
};

}  // namespace nn

namespace internal {

template <nn::PadMode kMode>
class Pad2d : public nn::Layer {
 public:
  explicit Pad2d(const nn::Padding2d& padding) : padding_(padding) {}
  Tensor forward(const Tensor& input) const override {
    const auto [left, right, top, bottom] = padding_;
    return nn::pad(input, {left, right, top, bottom}, {kMode});
  }

 private:
  nn::Padding2d padding_;
};

}  // namespace internal

namespace nn {

using ZeroPad2d = internal::Pad2d<PadMode::kConstant>;
using ReflectionPad2d = internal::Pad2d<PadMode::kReflect>;
using ReplicationPad2d = internal::Pad2d<PadMode::kReplicate>;

class Upsample : public Layer {
 public:
  explicit Upsample(const InterpolateOptions& options) : options_(options) {}
  Tensor forward(const Tensor& input) const override {
    return interpolate(input, options_);
  }

 private:
  InterpolateOptions options_;
};

class PixelShuffle : public Layer {
 public:
  explicit PixelShuffle(int64_t factor) : factor_(factor) {}
  Tensor forward(const Tensor& input) const override {
    return pixel_shuffle(input, factor_);
  }

 private:
  int64_t factor_;
};

}  // namespace nn
}  // namespace tandem
