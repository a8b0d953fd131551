// Reads tags through libtiff: those of EXIF data, and those of a TIFF file that
// its decoder does not report.
#include <tiffio.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "nn/io/images/codecs.h"

namespace tandem::internal {
namespace {

constexpr tmsize_t kMaxWorkingBytes = tmsize_t{1} << 31;

// A TIFF file in memory.
class Tiff {
 public:
  Tiff(std::span<const uint8_t> bytes, const char* mode) : bytes_(bytes) {
    TIFFOpenOptions* options = TIFFOpenOptionsAlloc();
    if (options == nullptr) {
      throw std::bad_alloc();
    }
    TIFFOpenOptionsSetMaxCumulatedMemAlloc(options, kMaxWorkingBytes);
    TIFFOpenOptionsSetErrorHandlerExtR(options, print_nothing, nullptr);
    TIFFOpenOptionsSetWarningHandlerExtR(options, print_nothing, nullptr);
    handle_.reset(TIFFClientOpenExt(
        "", mode, this, on_read, on_read, on_seek, [](thandle_t) { return 0; },
        on_size, nullptr, nullptr, options));
    TIFFOpenOptionsFree(options);
  }

  TIFF* get() const { return handle_.get(); }  // Null if it did not open.

 private:
  static int print_nothing(TIFF*, void*, const char*, const char*, va_list) {
    return 1;
  }

  static tmsize_t on_read(thandle_t handle, void* to, tmsize_t wanted) {
    Tiff& self = *static_cast<Tiff*>(handle);
    const std::span<const uint8_t> unread =
        self.bytes_.subspan(std::min(self.position_, self.bytes_.size()));
    const tmsize_t count = std::min(wanted, std::ssize(unread));
    std::copy_n(unread.begin(), count, static_cast<uint8_t*>(to));
    self.position_ += count;
    return count;
  }

  static toff_t on_seek(thandle_t handle, toff_t offset, int whence) {
    Tiff& self = *static_cast<Tiff*>(handle);
    const toff_t base = whence == SEEK_SET   ? 0
                        : whence == SEEK_CUR ? self.position_
                                             : self.bytes_.size();
    return self.position_ = base + offset;
  }

  static toff_t on_size(thandle_t handle) {
    return static_cast<Tiff*>(handle)->bytes_.size();
  }

  std::span<const uint8_t> bytes_;
  size_t position_ = 0;
  std::unique_ptr<TIFF, void (*)(TIFF*)> handle_{nullptr, TIFFClose};
};

}  // namespace

Palette tiff_palette(const InputFile& file, std::span<const uint8_t> bytes) {
  const Tiff tiff(bytes, "r");
  uint16_t format = SAMPLEFORMAT_UINT;
  if (tiff.get() == nullptr) {
    return {};  // Its decoder will say why.
  }
  TIFFGetFieldDefaulted(tiff.get(), TIFFTAG_SAMPLEFORMAT, &format);
  if (format != SAMPLEFORMAT_UINT && format != SAMPLEFORMAT_VOID) {
    file.fail(
        "is a TIFF image of signed or real numbers, which have no range to "
        "scale to 8 bits");
  }
  Palette palette;
  uint16_t bits = 0, *red = nullptr, *green = nullptr, *blue = nullptr;
  if (TIFFGetField(tiff.get(), TIFFTAG_COLORMAP, &red, &green, &blue) &&
      TIFFGetField(tiff.get(), TIFFTAG_BITSPERSAMPLE, &bits) && bits <= 8) {
    const auto upper = [](uint16_t level) -> uint8_t { return level >> 8; };
    for (int i = 0; i < 1 << bits; ++i) {
      palette.push_back({upper(red[i]), upper(green[i]), upper(blue[i])});
    }
  }
  return palette;
}

int exif_orientation(std::span<const uint8_t> exif) {
  if (exif.size() >= kExifPrefix.size() &&
      std::ranges::equal(exif.first(kExifPrefix.size()), kExifPrefix)) {
    exif = exif.subspan(kExifPrefix.size());
  }
  // Mode "h" reads only the header, as the first directory describes no image.
  // Read as an EXIF directory, its tags are unknown, and come as arrays.
  const Tiff tiff(exif, "rh");
  uint32_t directory = 0, count = 0;
  if (tiff.get() == nullptr) {
    return 1;
  }
  std::memcpy(&directory, &exif[4], sizeof directory);
  if (TIFFIsByteSwapped(tiff.get())) {
    TIFFSwabLong(&directory);
  }
  const TIFFField* field =
      TIFFReadEXIFDirectory(tiff.get(), directory)
          ? TIFFFindField(tiff.get(), TIFFTAG_ORIENTATION, TIFF_SHORT)
          : nullptr;
  const uint16_t* values = nullptr;
  const bool found =
      field != nullptr && TIFFFieldIsAnonymous(field) &&
      TIFFGetField(tiff.get(), TIFFTAG_ORIENTATION, &count, &values) &&
      count == 1;
  return found ? values[0] : 1;
}

}  // namespace tandem::internal
