// Text as a tensor of bytes, and back.
#pragma once

#include <cstdint>
#include <string>

#include "tandem.h"

namespace tandem::demos {

// uint8 [N], from the file that --data names, or for "" from Tandem's sources.
// Every line ends in "\n", and UTF-8's byte order mark is dropped. It throws if
// the file is no text, has fewer than `least_bytes`, or has more than 1 GiB.
Tensor load_text(const std::string& path, int64_t least_bytes);

// Saves the bytes as they are. Returns them fit for a terminal, with "?" for a
// control code and for what is not UTF-8.
std::string save_text(const Tensor& bytes, const std::string& path);

}  // namespace tandem::demos
