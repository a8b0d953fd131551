// libpng's error callback must not return. Ours throws, which unwinds through
// the library's frames as its usual longjmp would.
#include <png.h>

#include <algorithm>
#include <new>
#include <string>
#include <string_view>

#include "absl/cleanup/cleanup.h"
#include "nn/io/images/codecs.h"
#include "tensor/fail.h"

namespace tandem::internal {
namespace {

struct Source {
  const InputFile& file;
  std::span<const uint8_t> unread;
  std::string damage;  // What libpng reported of the pixels.
};

void on_error(png_structp png, png_const_charp message) {
  static_cast<Source*>(png_get_error_ptr(png))
      ->file.fail("is a corrupt PNG image: ", message);
}

void on_warning(png_structp png, png_const_charp message) {
  if (std::string_view(message).starts_with("IDAT")) {
    static_cast<Source*>(png_get_error_ptr(png))->damage = message;
  }
}

void on_read(png_structp png, png_bytep to, size_t count) {
  auto& [file, unread, damage] = *static_cast<Source*>(png_get_io_ptr(png));
  if (count > unread.size()) {
    file.fail("is cut off: the PNG image ends early");
  }
  std::copy_n(unread.begin(), count, to);
  unread = unread.subspan(count);
}

// EXIF data may follow the pixels. Errors in that trailing part are ignored.
std::vector<uint8_t> exif_of(png_structp png, png_infop info) {
  try {
    png_read_end(png, info);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
  }
  png_uint_32 size = 0;
  png_bytep exif = nullptr;
  png_get_eXIf_1(png, info, &size, &exif);
  return {exif, exif + size};
}

}  // namespace

Picture decode_png(const InputFile& file, std::span<const uint8_t> bytes) {
  Source source{file, bytes};
  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &source,
                                           on_error, on_warning);
  png_infop info = png_create_info_struct(png);
  const absl::Cleanup destroy = [&] {
    png_destroy_read_struct(&png, &info, nullptr);
  };
  if (info == nullptr) {
    file.fail("cannot be decoded: libpng did not start");
  }
  png_set_read_fn(png, &source, on_read);
  // Text and profiles may be compressed too. They are skipped unread.
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_AS_DEFAULT,
                              reinterpret_cast<png_const_bytep>("eXIf"), 1);
  png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  png_read_info(png, info);

  const int64_t height = png_get_image_height(png, info);
  const int64_t width = png_get_image_width(png, info);
  check_claimed_size(file, height, width, bytes.size(),
                     png_get_rowbytes(png, info) * height / kMaxDeflateRatio);
  png_set_expand(png);
  png_set_scale_16(png);
  png_set_strip_alpha(png);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);

  Picture picture{height, width, png_get_channels(png, info)};
  const size_t row_bytes = png_get_rowbytes(png, info);
  for (int pass = 0; pass < passes; ++pass) {
    for (int64_t row = 0; row < height; ++row) {
      // Memory is taken as rows arrive.
      picture.pixels.resize(
          std::max(picture.pixels.size(), (row + 1) * row_bytes));
      png_read_row(png, &picture.pixels[row * row_bytes], nullptr);
    }
  }
  // The pixels' checksums have been read, and what follows may be missing.
  if (!source.damage.empty()) {
    file.warn("is damaged, so some pixels may be wrong: " + source.damage);
  }
  picture.exif = exif_of(png, info);
  return picture;
}

std::string encode_png(const Picture& picture) {
  png_image png = {};
  png.version = PNG_IMAGE_VERSION;
  png.format = picture.channels == 1   ? PNG_FORMAT_GRAY
               : picture.channels == 2 ? PNG_FORMAT_GA
               : picture.channels == 3 ? PNG_FORMAT_RGB
                                       : PNG_FORMAT_RGBA;
  png.height = picture.height;
  png.width = picture.width;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
  std::string encoded(size, '\0');
  if (!png_image_write_to_memory(&png, encoded.data(), &size,
                                 /*convert_to_8_bit=*/0, picture.pixels.data(),
                                 /*row_stride=*/0, /*colormap=*/nullptr)) {
    // libpng and zlib report running out of memory only in the message.
    if (std::string_view(png.message).ends_with("memory")) {
      throw std::bad_alloc();
    }
    fail("save_image: cannot encode ", picture.height, " by ", picture.width,
         " pixels: ", png.message);
  }
  encoded.resize(size);
  return encoded;
}

}  // namespace tandem::internal
