// The image codecs. A decoder takes a whole file's `bytes`, and reports errors
// through `file.fail()`.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "nn/io/file/input_file.h"

namespace tandem::internal {

inline constexpr uint64_t kMaxPixels = 1 << 28;

// What EXIF data starts with in a JPEG, and at times elsewhere.
inline constexpr std::string_view kExifPrefix("Exif\0\0", 6);

struct Picture {
  int64_t height, width, channels;  // 1 or 3 channels, or 4 to encode.
  std::vector<uint8_t> pixels;      // Each pixel's channels lie together.
  std::vector<uint8_t> exif;
  int orientation = 1;  // As EXIF numbers them. Only TIFF has one of its own.
};

Picture decode_png(const InputFile& file, std::span<const uint8_t> bytes);
Picture decode_jpeg(const InputFile& file, std::span<const uint8_t> bytes);
// BMP, GIF, TIFF or PBM.
Picture decode_with_magick(const InputFile& file,
                           std::span<const uint8_t> bytes);
// Not by GraphicsMagick, which misscales a maxval other than 255 or 65,535.
Picture decode_pgm_or_ppm(const InputFile& file);
// Not by GraphicsMagick, which cannot read an animated WebP.
Picture decode_webp(const InputFile& file, std::span<const uint8_t> bytes);

// A TIFF file's palette, if it has one, with the upper byte of each level, as
// Pillow takes it. Throws if the file holds signed or real numbers.
using Palette = std::vector<std::array<uint8_t, 3>>;
Palette tiff_palette(const InputFile& file, std::span<const uint8_t> bytes);

// The EXIF orientation, or 1 (upright) if `exif` has none or is damaged.
int exif_orientation(std::span<const uint8_t> exif);

std::string encode_png(const Picture& picture);

// Throws for more than kMaxPixels, or if the file's `bytes` are fewer than
// `least_bytes`, below which the format cannot hold such a picture.
void check_claimed_size(const InputFile& file, uint64_t height, uint64_t width,
                        uint64_t bytes, uint64_t least_bytes);

// The same, for a format that can compress a flat image to a few bytes.
void check_claimed_size(const InputFile& file, uint64_t height, uint64_t width,
                        uint64_t bytes);

}  // namespace tandem::internal
