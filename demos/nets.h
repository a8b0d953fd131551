// The small networks of the demos. The benchmarks time the same.
#pragma once

#include <cstdint>
#include <utility>

#include "tandem.h"

namespace tandem::demos {

inline constexpr int64_t kNoiseSize = 100;

inline constexpr int64_t kSide = 28;

struct ImageSize {
  int64_t channels = 1;
  int64_t side = kSide;  // A multiple of 4.
};

inline Tensor make_noise(int64_t count, Device device) {
  return randn({count, kNoiseSize, 1, 1}, {.device = device});
}

// Noise [N, 100, 1, 1] to images in [-1, 1], by way of a quarter and a half of
// their side.
inline nn::Sequential make_generator(ImageSize size = {}) {
  const nn::ConvOptions doubling{.stride = 2, .padding = 1, .bias = false};
  // clang-format off
  return nn::Sequential(
      nn::ConvTranspose2d(kNoiseSize, 128, size.side / 4, {.bias = false}), nn::BatchNorm2d(128), nn::ReLU(),
      nn::ConvTranspose2d(128, 64, 4, doubling), nn::BatchNorm2d(64), nn::ReLU(),
      nn::ConvTranspose2d(64, size.channels, 4, doubling), nn::Tanh());
  // clang-format on
}

// Images to scores [N, 1, 1, 1], higher for those that look real.
template <class Norm>
nn::Sequential make_discriminator(Norm norm, ImageSize size = {}) {
  const nn::ConvOptions halving{.stride = 2, .padding = 1, .bias = false};
  // clang-format off
  return nn::Sequential(
      nn::Conv2d(size.channels, 64, 4, halving), nn::LeakyReLU(0.2),
      nn::Conv2d(64, 128, 4, halving), std::move(norm), nn::LeakyReLU(0.2),
      nn::Conv2d(128, 1, size.side / 4, {.bias = false}));
  // clang-format on
}

// The loss for scores that should have said `label`: 1 for real, 0 for fake.
inline Tensor loss_towards(double label, const Tensor& scores) {
  return nn::binary_cross_entropy_with_logits(scores, full_like(scores, label));
}

// Images to logits.
inline nn::Sequential make_classifier(ImageSize size = {},
                                      int64_t classes = 10) {
  const int64_t features = 64 * (size.side / 4) * (size.side / 4);
  // clang-format off
  return nn::Sequential(
      nn::Conv2d(size.channels, 32, 3, {.padding = 1}), nn::BatchNorm2d(32), nn::ReLU(), nn::MaxPool2d(2),
      nn::Conv2d(32, 64, 3, {.padding = 1}), nn::BatchNorm2d(64), nn::ReLU(), nn::MaxPool2d(2),
      nn::Flatten(), nn::Linear(features, 128), nn::ReLU(), nn::Dropout(0.25),
      nn::Linear(128, classes));
  // clang-format on
}

// Bytes from 0 to 255 as floats from -1 to 1.
inline Tensor scale_pixels(const Tensor& pixels) { return pixels / 127.5 - 1; }

}  // namespace tandem::demos
