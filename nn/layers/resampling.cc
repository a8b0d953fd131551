#include "nn/resampling.h"

namespace tandem::nn {

Upsample::Upsample(const InterpolateOptions& options)
    : FunctionLayer(this, "", options) {
  constexpr const char* kModes[] = {"nearest", "bilinear", "bicubic"};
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
