// The bytes of files in each format, made without Tandem's own writers.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tandem::test {

std::string little_endian(uint64_t number, int bytes);
std::string gzip(std::string_view bytes);
std::string zip_file(
    const std::vector<std::pair<std::string, std::string>>& members,
    bool deflated = false);
std::string idx_header(uint8_t type, const std::vector<uint32_t>& sizes);
std::string npy_file(int version, const std::string& dict,
                     const std::string& data);
std::string safetensors_file(const std::string& json, const std::string& data);

struct PngForm {
  int color_type;  // As the format numbers them.
  int bit_depth = 8;
  bool interlaced = false;
};

// `rows` are packed as the format has them. A palette's colour i is
// (i, 2 i, 255 - i), and its first one is transparent.
std::string png_file(uint32_t width, const std::vector<std::string>& rows,
                     PngForm form);

// A JPEG filled with `color`, which has 1, 3 or 4 channels.
std::string jpeg_file(uint32_t width, uint32_t height,
                      const std::vector<uint8_t>& color,
                      bool progressive = false);

}  // namespace tandem::test
