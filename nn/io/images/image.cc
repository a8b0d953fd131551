#include "nn/io/image.h"

#include <algorithm>
#include <new>
#include <vector>

#include "absl/strings/str_cat.h"
#include "autograd/factories.h"
#include "autograd/ops.h"
#include "nn/io/file/atomic_file.h"
#include "nn/io/file/file_kind.h"
#include "nn/io/file/input_file.h"
#include "nn/io/images/codecs.h"
#include "tensor/fail.h"

namespace tandem {
namespace {

using internal::fail;
using internal::Picture;

constexpr int64_t kMaxSide = 1'000'000;  // libpng writes no more.
constexpr size_t kMaxFileBytes = size_t{1} << 31;

Picture decode(const std::string& path) {
  using enum internal::PictureFormat;
  internal::InputFile file("load_image", path);
  std::vector<uint8_t> bytes = file.read(internal::kDescribedBytes);
  const internal::PictureFormat format = internal::picture_format(bytes);
  if (format == kNone) {
    file.fail_as_not("a PNG, JPEG, BMP, GIF, WebP, TIFF or PNM image", bytes);
  }
  const std::vector<uint8_t> rest = file.read(kMaxFileBytes - bytes.size());
  if (!file.read(1).empty()) {
    file.fail("is over the limit of ", kMaxFileBytes >> 30, " GiB");
  }
  bytes.insert(bytes.end(), rest.begin(), rest.end());
  return format == kPng        ? decode_png(file, bytes)
         : format == kJpeg     ? decode_jpeg(file, bytes)
         : format == kPgmOrPpm ? decode_pgm_or_ppm(file)
         : format == kWebp     ? decode_webp(file, bytes)
                               : decode_with_magick(file, bytes);
}

// Turns [C, H, W] upright. Orientations 5 to 8 are 1 to 4 after a transpose.
Tensor upright(Tensor image, int orientation) {
  if (orientation >= 5 && orientation <= 8) {
    image = image.transpose(1, 2);
    orientation -= 4;
  }
  switch (orientation) {
    case 2:
      return image.flip({2});
    case 3:
      return image.flip({1, 2});
    case 4:
      return image.flip({1});
    default:
      return image;
  }
}

// Converts RGB to grey with the ITU-R BT.601 weights, or grey to RGB.
std::vector<uint8_t> with_other_channels(const Picture& picture) {
  const std::vector<uint8_t>& from = picture.pixels;
  std::vector<uint8_t> to(picture.channels == 3 ? from.size() / 3
                                                : from.size() * 3);
  for (size_t i = 0; i < to.size(); ++i) {
    to[i] = picture.channels == 3 ? (299 * from[3 * i] + 587 * from[3 * i + 1] +
                                     114 * from[3 * i + 2] + 500) /
                                        1000
                                  : from[i / 3];
  }
  return to;
}

void write_png(const Tensor& image, const std::string& path) try {
  const Shape shape = image.shape();
  if (image.numel() == 0 || std::max(shape[1], shape[2]) > kMaxSide) {
    fail("save_image: a side must be 1 to ", kMaxSide,
         " pixels, but the image for ", path, " is ", shape);
  }
  internal::write_file(
      "save_image", path,
      internal::encode_png({shape[1], shape[2], shape[0],
                            image.permute({1, 2, 0}).to_vector<uint8_t>()}));
} catch (const std::bad_alloc&) {
  internal::fail_as<OutOfMemoryError>("save_image: out of memory for ", path);
}

}  // namespace

void internal::check_claimed_size(const InputFile& file, uint64_t height,
                                  uint64_t width, uint64_t bytes,
                                  uint64_t least_bytes) {
  const std::string claim =
      absl::StrCat("claims ", width, " by ", height, " pixels");
  if (height * width > kMaxPixels || std::max(height, width) > kMaxSide) {
    file.fail(claim, ", which is over the limit of ", kMaxPixels,
              " in all and ", kMaxSide, " a side");
  }
  if (height * width == 0) {
    file.fail("is corrupt: it " + claim);
  }
  if (bytes < least_bytes) {
    file.fail("is cut off or corrupt: it ", claim, ", which its ", bytes,
              " bytes cannot hold");
  }
}

void internal::check_claimed_size(const InputFile& file, uint64_t height,
                                  uint64_t width, uint64_t bytes) {
  constexpr uint64_t kAlwaysAllowed = 1 << 26, kMaxPixelsPerByte = 4096;
  check_claimed_size(file, height, width, bytes, 0);
  if (height * width > std::max(kAlwaysAllowed, kMaxPixelsPerByte * bytes)) {
    file.fail("claims ", width, " by ", height, " pixels in ", bytes,
              " bytes, which is over the limit of ", kMaxPixelsPerByte,
              " a byte");
  }
}

Tensor load_image(const std::string& path, LoadImageOptions options) try {
  if (options.channels != 1 && options.channels != 3) {
    fail("load_image: channels must be 1 or 3, but is ", options.channels);
  }
  Picture picture = decode(path);
  if (picture.channels != options.channels) {
    picture.pixels = with_other_channels(picture);
  }
  if (options.apply_exif_orientation && !picture.exif.empty()) {
    picture.orientation = internal::exif_orientation(picture.exif);
  }
  const Tensor stored =
      tensor(picture.pixels, {picture.height, picture.width, options.channels});
  return upright(stored.permute({2, 0, 1}), picture.orientation).detach();
} catch (const std::bad_alloc&) {
  internal::fail_as<OutOfMemoryError>("load_image: out of memory for ", path);
}

void save_image(const Tensor& images, const std::string& path,
                const MakeGridOptions& options) {
  if (!images.defined()) {
    fail("save_image: the image for ", path, " is undefined");
  }
  const bool is_real = internal::is_floating(images.dtype());
  if (!is_real && images.dim() != 4) {
    if (images.dtype() != DType::kUInt8 || images.dim() != 3 ||
        (images.size(0) != 1 && images.size(0) != 3)) {
      fail("save_image: expected uint8 or floating-point [1, H, W] or ",
           "[3, H, W], but the image for ", path, " is ", images.dtype(), " ",
           images.shape());
    }
    if (!options.normalize) {  // With `normalize`, make_grid() throws below.
      return write_png(images, path);
    }
  }
  Tensor grid = make_grid(images, options);
  if ((!is_real && grid.dtype() != DType::kUInt8) ||
      (grid.size(0) != 3 && grid.size(0) != 4)) {
    fail(
        "save_image: expected uint8 or floating-point images of 1, 3 or 4 "
        "channels, but those for ",
        path, " are ", images.dtype(), " ", images.shape());
  }
  if (is_real) {
    const Tensor levels = grid.to(internal::widened(grid.dtype())) * 255 + 0.5;
    grid = levels.nan_to_num().clamp(0, 255).to(DType::kUInt8);
  }
  write_png(grid, path);
}

}  // namespace tandem
