// The geometry of a window that slides over channels-last images.
#pragma once

#include <cstdint>

#include "tensor/ir/op_spec.h"

namespace tandem::internal::cpu {

struct Sliding {
  // `input` and `output` are the NCHW shapes of the forward op.
  Sliding(const Window& window, const Shape& input, const Shape& output)
      : window(window),
        batch(input[0]),
        channels(input[1]),
        out_channels(output[1]),
        size(input[2], input[3]),
        out_size(output[2], output[3]) {}

  int64_t pixels() const { return size.height * size.width; }
  int64_t out_pixels() const { return out_size.height * out_size.width; }
  int64_t taps() const { return window.kernel.height * window.kernel.width; }

  // The input row or column that `tap` reads for an output row or column. It
  // is outside the image where the window covers padding.
  int64_t source(size_t axis, int64_t out, int64_t tap) const {
    return out * window.stride[axis] + tap * window.dilation[axis] -
           window.padding[axis];
  }

  // Calls visit(tap, pixel), in order, for each tap inside the image.
  template <class Visit>
  void for_each_tap(int64_t out_y, int64_t out_x, Visit visit) const {
    for (int64_t i = 0; i < window.kernel.height; ++i) {
      const int64_t y = source(0, out_y, i);
      for (int64_t j = 0; y >= 0 && y < size.height && j < window.kernel.width;
           ++j) {
        if (const int64_t x = source(1, out_x, j); x >= 0 && x < size.width) {
          visit(i * window.kernel.width + j, y * size.width + x);
        }
      }
    }
  }

  Window window;
  int64_t batch;
  int64_t channels;
  int64_t out_channels;
  Size2d size;
  Size2d out_size;
};

}  // namespace tandem::internal::cpu
