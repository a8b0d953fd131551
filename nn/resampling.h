// Ops that give images another size without weights: padding, interpolation,
// pixel shuffling and unfolding.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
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

enum class InterpolateMode { kNearest, kBilinear, kBicubic };

// Give either the size or the factor.
struct InterpolateOptions {
  std::optional<Size2d> size;
  std::optional<double> scale_factor;
  InterpolateMode mode = InterpolateMode::kNearest;
  bool align_corners = false;  // Not for kNearest.
};

// `input` is [N, C, H, W].
Tensor interpolate(const Tensor& input, const InterpolateOptions& options);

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

std::string describe(const nn::Padding2d& padding);

template <nn::PadMode kMode>
class Pad2d : public nn::Layer {
 public:
  explicit Pad2d(const nn::Padding2d& padding) : padding_(padding) {
    set_constructor<Pad2d>(padding);
    set_extra_repr(describe(padding));
  }
  Tensor forward(const Tensor& input) const override {
    const auto [left, right, top, bottom] = padding_;
    return nn::pad(input, {left, right, top, bottom}, {kMode});
  }

 private:
  const char* printed_name() const override {
    return kMode == nn::PadMode::kConstant  ? "ZeroPad2d"
           : kMode == nn::PadMode::kReflect ? "ReflectionPad2d"
                                            : "ReplicationPad2d";
  }

  nn::Padding2d padding_;
};

}  // namespace internal

namespace nn {

using ZeroPad2d = internal::Pad2d<PadMode::kConstant>;
using ReflectionPad2d = internal::Pad2d<PadMode::kReflect>;
using ReplicationPad2d = internal::Pad2d<PadMode::kReplicate>;

class Upsample : public Layer {
 public:
  explicit Upsample(const InterpolateOptions& options);
  Tensor forward(const Tensor& input) const override {
    return interpolate(input, options_);
  }

 private:
  InterpolateOptions options_;
};

class PixelShuffle : public Layer {
 public:
  explicit PixelShuffle(int64_t factor);
  Tensor forward(const Tensor& input) const override {
    return pixel_shuffle(input, factor_);
  }

 private:
  int64_t factor_;
};

class PixelUnshuffle : public Layer {
 public:
  explicit PixelUnshuffle(int64_t factor);
  Tensor forward(const Tensor& input) const override {
    return pixel_unshuffle(input, factor_);
  }

 private:
  int64_t factor_;
};

}  // namespace nn
}  // namespace tandem
