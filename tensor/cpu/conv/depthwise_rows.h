// The innermost loops of a depthwise convolution, on one thread.
#pragma once

#include <cstdint>
#include <span>

namespace tandem::internal::cpu {

// Pixels of one row that all use the same taps. Each is `channels` floats.
struct PixelRun {
  struct Tap {
    int64_t source;  // The offset of what it joins the first pixel to.
    int64_t weight;  // The offset of its weights, which fill whole vectors.
  };

  std::span<const Tap> taps;
  int64_t count, channels;
  int64_t step, source_step;  // From one pixel to the next, on each side.
};

// pixel = the sum over taps of weight * source.
void sum_taps(const PixelRun& run, const float* sources, const float* weights,
              float* pixels);

// weight += the sum over pixels of pixel * source.
void sum_pixels(const PixelRun& run, const float* sources, const float* pixels,
                float* weights);

}  // namespace tandem::internal::cpu
