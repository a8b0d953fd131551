#include "nn/io/image.h"

#include <png.h>

#include <algorithm>
#include <cstdint>
#include <vector>

#include "nn/io/atomic_file.h"
#include "tensor/fail.h"

namespace tandem {
namespace {

// libpng refuses to read or write more.
constexpr int64_t kMaxSide = std::min(PNG_USER_WIDTH_MAX, PNG_USER_HEIGHT_MAX);

void check_image(const Tensor& image, const std::string& path) {
  if (!image.defined()) {
    internal::fail("save_image: the image for ", path, " is undefined");
  }
  const Shape shape = image.shape();
  if (image.dtype() != DType::kUInt8 || shape.size() != 3 ||
      (shape[0] != 1 && shape[0] != 3)) {
    internal::fail(
        "save_image: expected uint8 [1, H, W] or [3, H, W], but the image for ",
        path, " is ", image.dtype(), " ", shape);
  }
  if (image.numel() == 0 || std::max(shape[1], shape[2]) > kMaxSide) {
    internal::fail("save_image: a side must be 1 to ", kMaxSide,
                   " pixels, but the image for ", path, " is ", shape);
  }
}

}  // namespace

void save_image(const Tensor& image, const std::string& path) {
  check_image(image, path);
  const Shape shape = image.shape();
  // PNG keeps the channels of a pixel together.
  const std::vector<uint8_t> pixels =
      image.permute({1, 2, 0}).to_vector<uint8_t>();

  png_image png = {};
  png.version = PNG_IMAGE_VERSION;
  png.format = shape[0] == 1 ? PNG_FORMAT_GRAY : PNG_FORMAT_RGB;
  png.height = shape[1];
  png.width = shape[2];
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
  std::string encoded(size, '\0');
  if (!png_image_write_to_memory(&png, encoded.data(), &size,
                                 /*convert_to_8_bit=*/0, pixels.data(),
                                 /*row_stride=*/0, /*colormap=*/nullptr)) {
    internal::fail("save_image: cannot encode ", shape, " for ", path, ": ",
                   png.message);
  }
  encoded.resize(size);

  internal::AtomicFile file("save_image", path);
  file.write(encoded);
  file.commit();
}

}  // namespace tandem
