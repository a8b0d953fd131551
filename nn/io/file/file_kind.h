// Recognises the files that people pass to a reader by mistake, so that its
// error can name the cause.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace tandem::internal {

// How much of a file's start these functions can use.
inline constexpr size_t kDescribedBytes = 256;

enum class PictureFormat {
  kNone,
  kBmp,
  kGif,
  kJpeg,
  kPbm,
  kPgmOrPpm,
  kPng,
  kTiff,
  kWebp
};

PictureFormat picture_format(std::span<const uint8_t> head);

// Says what a file that starts with `head` is, as a phrase to follow its name:
// "is a PNG image", or at the least "starts with the bytes 12 34".
std::string describe_file(std::span<const uint8_t> head);

}  // namespace tandem::internal
