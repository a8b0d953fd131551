// Layers that give images another size, over the functions of
// autograd/resize.h.
#pragma once

#include <cstdint>

#include "autograd/resize.h"  // IWYU pragma: export
#include "nn/function_layer.h"

namespace tandem::nn {

// The transpose of unfold(): adds each column of [N, C kH kW, windows] to its
// window of images [N, C, size]. N may be left out.
Tensor fold(const Tensor& input, Size2d size, Size2d kernel,
            const UnfoldOptions& options = {});

// One amount for all sides of an image, or {left, right, top, bottom}.
struct Padding2d {
  Padding2d(int64_t all)  // NOLINT(google-explicit-constructor)
      : Padding2d(all, all, all, all) {}
  Padding2d(int64_t left, int64_t right, int64_t top, int64_t bottom)
      : left(left), right(right), top(top), bottom(bottom) {}

  int64_t left, right, top, bottom;
};

template <PadMode kMode>
class Pad2d : public Layer {
 public:
  explicit Pad2d(const Padding2d& padding)
      : amounts_{padding.left, padding.right, padding.top, padding.bottom} {
    set_constructor<Pad2d>(padding);
    set_extra_repr(amounts_);
  }
  Tensor forward(const Tensor& input) const override {
    return pad(input, {amounts_.begin(), amounts_.end()}, {kMode});
  }

 private:
  const char* printed_name() const override {
    return kMode == PadMode::kConstant  ? "ZeroPad2d"
           : kMode == PadMode::kReflect ? "ReflectionPad2d"
                                        : "ReplicationPad2d";
  }

  Shape amounts_;
};

using ZeroPad2d = Pad2d<PadMode::kConstant>;
using ReflectionPad2d = Pad2d<PadMode::kReflect>;
using ReplicationPad2d = Pad2d<PadMode::kReplicate>;

class Upsample : public FunctionLayer<interpolate, InterpolateOptions> {
 public:
  explicit Upsample(const InterpolateOptions& options);
};

class PixelShuffle : public FunctionLayer<pixel_shuffle, int64_t> {
 public:
  explicit PixelShuffle(int64_t factor);
};

class PixelUnshuffle : public FunctionLayer<pixel_unshuffle, int64_t> {
 public:
  explicit PixelUnshuffle(int64_t factor);
};

}  // namespace tandem::nn
