#include "nn/resampling.h"

#include "autograd/factories.h"
#include "autograd/op_tools.h"

namespace tandem::nn {

Tensor fold(const Tensor& input, Size2d size, Size2d kernel,
            const UnfoldOptions& options) {
  const Shape& shape = shape_of("fold", input);
  check_shape("fold", {size.height, size.width});
  const int64_t pixels = size.height * size.width;
  // Pixels are numbered from 1, so that 0 collects what falls on the padding.
  const Tensor places = unfold(arange(1, pixels + 1, {.device = input.device()})
                                   .view({1, size.height, size.width}),
                               kernel, options);
  if ((shape.size() != 2 && shape.size() != 3) ||
      input.size(-1) != places.size(1) ||
      input.size(-2) % places.size(0) != 0) {
    fail("fold: input must be [N, C * ", places.size(0), ", ", places.size(1),
         "], with or without N, but is ", shape);
  }
  const Tensor taps =
      input.unflatten(-2, {input.size(-2) / places.size(0), places.size(0)})
          .flatten(-2);
  Shape sums = taps.shape();
  sums.back() = pixels + 1;
  return input.new_zeros(sums)
      .index_add(-1, places.flatten(), taps)
      .narrow(-1, 1, pixels)
      .unflatten(-1, {size.height, size.width})
      .contiguous();
}

Upsample::Upsample(const InterpolateOptions& options)
    : FunctionLayer(this, "", options) {
  constexpr const char* kModes[] = {"nearest", "bilinear", "bicubic", "area"};
  set_extra_repr(options.size
                     ? repr("size=", *options.size)
                     : repr("scale_factor=", options.scale_factor.value_or(0)),
                 ", mode='", kModes[static_cast<int>(options.mode)], '\'');
}

PixelShuffle::PixelShuffle(int64_t factor)
    : FunctionLayer(this, repr("upscale_factor=", factor), factor) {}

PixelUnshuffle::PixelUnshuffle(int64_t factor)
    : FunctionLayer(this, repr("downscale_factor=", factor), factor) {}

}  // namespace tandem::nn
