// libjpeg's error callback must not return. Ours throws, which unwinds through
// the library's frames as its usual longjmp would.
#include <cstdio>  // jpeglib.h needs it first.

// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include <new>
#include <string>

#include "absl/cleanup/cleanup.h"
#include "nn/io/images/codecs.h"
#include "tensor/error.h"

namespace tandem::internal {
namespace {

// Encoders write about ten scans. Even a tiny one costs a pass over the image.
constexpr int kMaxScans = 200;

struct JpegDecoding {
  const InputFile& file;
  std::string damage;  // The first warning that libjpeg reported.
};

JpegDecoding& decoding_of(j_common_ptr jpeg) {
  return *static_cast<JpegDecoding*>(jpeg->client_data);
}

std::string message_of(j_common_ptr jpeg) {
  char message[JMSG_LENGTH_MAX];
  jpeg->err->format_message(jpeg, message);
  return message;
}

void on_error(j_common_ptr jpeg) {
  if (jpeg->err->msg_code == JERR_OUT_OF_MEMORY) {
    throw std::bad_alloc();
  }
  decoding_of(jpeg).file.fail("is a corrupt or unsupported JPEG image: " +
                              message_of(jpeg));
}

void note_damage(j_common_ptr jpeg) {
  if (std::string& damage = decoding_of(jpeg).damage; damage.empty()) {
    damage = message_of(jpeg);
  }
}

// After most warnings libjpeg makes pixels up. The three named here lose none,
// and cameras and editors do write such files.
void on_message(j_common_ptr jpeg, int level) {
  const int code = jpeg->err->msg_code;
  if (level >= 0 || code == JWRN_JFIF_MAJOR || code == JWRN_NOT_SEQUENTIAL ||
      code == JWRN_ADOBE_XFORM) {
    return;
  }
  if (code == JWRN_JPEG_EOF) {
    decoding_of(jpeg).file.fail("is cut off: the JPEG image ends early");
  }
  note_damage(jpeg);
}

// JPEG has no checksum. Damage mostly shows only at the end, as data that is
// left over. Every row has been read by then, so nothing here is an error.
void check_end(jpeg_decompress_struct& jpeg) {
  try {
    jpeg_finish_decompress(&jpeg);
  } catch (const Error&) {
    note_damage(reinterpret_cast<j_common_ptr>(&jpeg));
  }
}

void on_progress(j_common_ptr jpeg) {
  if (reinterpret_cast<j_decompress_ptr>(jpeg)->input_scan_number > kMaxScans) {
    decoding_of(jpeg).file.fail("has over the limit of ", kMaxScans, " scans");
  }
}

// CMYK is stored inverted, by Adobe's convention: 255 is no ink.
void append_cmyk(std::span<const uint8_t> row, std::vector<uint8_t>& pixels) {
  for (size_t i = 0; i < row.size(); i += 4) {
    for (size_t channel = 0; channel < 3; ++channel) {
      pixels.push_back((row[i + channel] * row[i + 3] + 127) / 255);
    }
  }
}

std::vector<uint8_t> exif_of(const jpeg_decompress_struct& jpeg) {
  for (auto* marker = jpeg.marker_list; marker != nullptr;
       marker = marker->next) {
    if (std::string_view(reinterpret_cast<char*>(marker->data),
                         marker->data_length)
            .starts_with(kExifPrefix)) {
      return {marker->data, marker->data + marker->data_length};
    }
  }
  return {};
}

}  // namespace

Picture decode_jpeg(const InputFile& file, std::span<const uint8_t> bytes) {
  jpeg_error_mgr errors = {};
  jpeg_progress_mgr progress = {on_progress};
  jpeg_decompress_struct jpeg = {};
  jpeg.err = jpeg_std_error(&errors);
  JpegDecoding decoding{file};
  jpeg.client_data = &decoding;
  errors.error_exit = on_error;
  errors.emit_message = on_message;
  const absl::Cleanup destroy = [&] { jpeg_destroy_decompress(&jpeg); };
  jpeg_create_decompress(&jpeg);
  jpeg.progress = &progress;
  jpeg_mem_src(&jpeg, bytes.data(), bytes.size());
  jpeg_save_markers(&jpeg, JPEG_APP0 + 1, /*length_limit=*/0xffff);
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
  picture.exif = exif_of(jpeg);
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
  check_end(jpeg);
  if (!decoding.damage.empty()) {
    file.warn("is damaged, so some pixels may be wrong: " + decoding.damage);
  }
  return picture;
}

}  // namespace tandem::internal
