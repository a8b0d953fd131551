// libjpeg's error callback must not return. Ours throws, which unwinds through
// the library's frames as its usual longjmp would.
#include <cstdio>  // jpeglib.h needs it first.

// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "nn/io/codecs.h"

namespace tandem::internal {
namespace {

// Encoders write about ten. Each takes a pass over the picture, however short.
constexpr int kMaxScans = 200;

const InputFile& file_of(j_common_ptr jpeg) {
  return *static_cast<const InputFile*>(jpeg->client_data);
}

void on_error(j_common_ptr jpeg) {
  if (jpeg->err->msg_code == JWRN_JPEG_EOF) {
    file_of(jpeg).fail("is cut off: the JPEG image ends early");
  }
  char message[JMSG_LENGTH_MAX];
  jpeg->err->format_message(jpeg, message);
  file_of(jpeg).fail(
      absl::StrCat("is a corrupt or unsupported JPEG image: ", message));
}

// After most warnings libjpeg would make pixels up. These few lose none, and
// cameras and editors do write such files.
void on_message(j_common_ptr jpeg, int level) {
  const int code = jpeg->err->msg_code;
  if (level < 0 && code != JWRN_EXTRANEOUS_DATA && code != JWRN_JFIF_MAJOR &&
      code != JWRN_NOT_SEQUENTIAL && code != JWRN_ADOBE_XFORM) {
    on_error(jpeg);
  }
}

void on_progress(j_common_ptr jpeg) {
  if (reinterpret_cast<j_decompress_ptr>(jpeg)->input_scan_number > kMaxScans) {
    file_of(jpeg).fail(
        absl::StrCat("has over the limit of ", kMaxScans, " scans"));
  }
}

// The inks are stored inverted, as Adobe's programs began: 255 is no ink.
void append_cmyk(std::span<const uint8_t> row, std::vector<uint8_t>& pixels) {
  for (size_t i = 0; i < row.size(); i += 4) {
    for (size_t channel = 0; channel < 3; ++channel) {
      pixels.push_back((row[i + channel] * row[i + 3] + 127) / 255);
    }
  }
}

}  // namespace

Picture decode_jpeg(const InputFile& file, std::span<const uint8_t> bytes) {
  jpeg_error_mgr errors = {};
  jpeg_progress_mgr progress = {on_progress};
  jpeg_decompress_struct jpeg = {};
  jpeg.err = jpeg_std_error(&errors);
  jpeg.client_data = const_cast<InputFile*>(&file);
  errors.error_exit = on_error;
  errors.emit_message = on_message;
  const absl::Cleanup destroy = [&] { jpeg_destroy_decompress(&jpeg); };
  jpeg_create_decompress(&jpeg);
  jpeg.progress = &progress;
  jpeg_mem_src(&jpeg, bytes.data(), bytes.size());
  jpeg_read_header(&jpeg, TRUE);

  // A block of 8 by 8 takes at least a bit.
  const int64_t height = jpeg.image_height;
  const int64_t width = jpeg.image_width;
  check_claimed_size(file, height, width, bytes.size(), height * width / 512);
  const bool cmyk = jpeg.num_components == 4;
  jpeg.out_color_space = cmyk                       ? JCS_CMYK
                         : jpeg.num_components == 1 ? JCS_GRAYSCALE
                                                    : JCS_RGB;
  jpeg_start_decompress(&jpeg);

  Picture picture{height, width, cmyk ? 3 : jpeg.output_components};
  std::vector<uint8_t> row(width * jpeg.output_components);
  while (jpeg.output_scanline < height) {
    JSAMPROW start = row.data();
    jpeg_read_scanlines(&jpeg, &start, 1);
    if (cmyk) {
      append_cmyk(row, picture.pixels);
    } else {
      picture.pixels.insert(picture.pixels.end(), row.begin(), row.end());
    }
  }
  return picture;
}

}  // namespace tandem::internal
