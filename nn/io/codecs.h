// The image formats. A decoder takes a whole file's `bytes`, and fails in the
// name of `file`.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "nn/io/input_file.h"

namespace tandem::internal {

inline constexpr uint64_t kMaxPixels = 1 << 28;

struct Picture {
  int64_t height, width, channels;  // 1 or 3 channels.
  std::vector<uint8_t> pixels;      // Each pixel's channels lie together.
};

Picture decode_png(const InputFile& file, std::span<const uint8_t> bytes);
Picture decode_jpeg(const InputFile& file, std::span<const uint8_t> bytes);

std::string encode_png(const Picture& picture);

// Throws for more than kMaxPixels, or if the file's `bytes` are fewer than
// `least_bytes`, below which the format cannot hold such a picture.
void check_claimed_size(const InputFile& file, uint64_t height, uint64_t width,
                        uint64_t bytes, uint64_t least_bytes);

}  // namespace tandem::internal
