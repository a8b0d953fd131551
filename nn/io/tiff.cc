// The first page of a TIFF file, through libtiff. EXIF data has the same
// structure, so that is read here too.
#include <tiffio.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>

#include "absl/cleanup/cleanup.h"
#include "nn/io/codecs.h"

namespace tandem::internal {
namespace {

constexpr tmsize_t kMaxWorkingBytes = tmsize_t{1} << 31;

// A TIFF file in memory, and libtiff's first complaints about it.
class Tiff {
 public:
  Tiff(std::span<const uint8_t> bytes, const char* mode) : bytes_(bytes) {
    TIFFOpenOptions* options = TIFFOpenOptionsAlloc();
    if (options == nullptr) {
      throw std::bad_alloc();
    }
    TIFFOpenOptionsSetMaxCumulatedMemAlloc(options, kMaxWorkingBytes);
    TIFFOpenOptionsSetErrorHandlerExtR(options, on_message, &error);
    TIFFOpenOptionsSetWarningHandlerExtR(options, on_message, &warning);
    handle_.reset(TIFFClientOpenExt(
        "", mode, this, on_read, on_read, on_seek, [](thandle_t) { return 0; },
        on_size, nullptr, nullptr, options));
    TIFFOpenOptionsFree(options);
  }

  TIFF* get() const { return handle_.get(); }  // Null if it did not open.

  std::string error, warning;
  bool ran_out = false;

 private:
  [[gnu::format(printf, 4, 0)]] static int on_message(TIFF*, void* first,
                                                      const char*,
                                                      const char* format,
                                                      va_list values) {
    if (std::string& message = *static_cast<std::string*>(first);
        message.empty()) {
      char text[256];
      std::vsnprintf(text, sizeof text, format, values);
      message = text;
    }
    return 1;  // Print nothing.
  }

  static tmsize_t on_read(thandle_t handle, void* to, tmsize_t wanted) {
    Tiff& self = *static_cast<Tiff*>(handle);
    const std::span<const uint8_t> unread =
        self.bytes_.subspan(std::min(self.position_, self.bytes_.size()));
    const tmsize_t count = std::min(wanted, std::ssize(unread));
    std::copy_n(unread.begin(), count, static_cast<uint8_t*>(to));
    self.position_ += count;
    self.ran_out |= count < wanted;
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

// libtiff multiplies colours by alpha, unless it believes that they already
// are. This makes it believe so, and returns whether they really are.
bool keep_colors_as_stored(TIFF* tiff) {
  uint16_t count = 0;
  const uint16_t* stored = nullptr;
  if (!TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &count, &stored) ||
      count == 0) {
    return false;
  }
  std::vector<uint16_t> kinds(stored, stored + count);
  const bool multiplied = kinds[0] == EXTRASAMPLE_ASSOCALPHA;
  kinds[0] = EXTRASAMPLE_ASSOCALPHA;
  TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, count, kinds.data());
  return multiplied;
}

}  // namespace

Picture decode_tiff(const InputFile& file, std::span<const uint8_t> bytes) {
  Tiff tiff(bytes, "r");
  const auto fail = [&] {
    file.fail(tiff.ran_out
                  ? "is cut off: the TIFF image ends early"
                  : "is a corrupt or unsupported TIFF image: " + tiff.error);
  };
  if (tiff.get() == nullptr) {
    fail();
  }
  uint16_t format = 0;
  TIFFGetFieldDefaulted(tiff.get(), TIFFTAG_SAMPLEFORMAT, &format);
  if (format != SAMPLEFORMAT_UINT && format != SAMPLEFORMAT_VOID) {
    file.fail(
        "is a TIFF image of signed or real numbers, which have no range to "
        "scale to 8 bits");
  }
  const bool multiplied = keep_colors_as_stored(tiff.get());
  TIFFRGBAImage image = {};
  char refusal[1024] = "";
  if (!TIFFRGBAImageBegin(&image, tiff.get(), /*stop_on_error=*/1, refusal)) {
    file.fail(std::string("is an unsupported TIFF image: ") + refusal);
  }
  const absl::Cleanup end = [&] { TIFFRGBAImageEnd(&image); };
  check_claimed_size(file, image.height, image.width, bytes.size());
  Picture picture{image.height, image.width, 3};
  picture.orientation = image.req_orientation = image.orientation;  // No flips.

  tiff.error = tiff.warning = "";  // So far they were about tags.
  std::vector<uint32_t> raster(picture.height * picture.width);
  if (!TIFFRGBAImageGet(&image, raster.data(), image.width, image.height)) {
    fail();
  }
  picture.pixels.reserve(3 * raster.size());
  for (const uint32_t pixel : raster) {
    const uint32_t alpha = TIFFGetA(pixel);
    for (const uint32_t level :
         {TIFFGetR(pixel), TIFFGetG(pixel), TIFFGetB(pixel)}) {
      picture.pixels.push_back(multiplied && alpha > 0
                                   ? std::min(255 * level / alpha, 255U)
                                   : level);
    }
  }
  if (const std::string& damage =
          tiff.error.empty() ? tiff.warning : tiff.error;
      !damage.empty()) {
    file.warn("is damaged, so some pixels may be wrong: " + damage);
  }
  return picture;
}

int exif_orientation(std::span<const uint8_t> exif) {
  if (exif.size() >= kExifPrefix.size() &&
      std::ranges::equal(exif.first(kExifPrefix.size()), kExifPrefix)) {
    exif = exif.subspan(kExifPrefix.size());
  }
  // The header alone, since the first directory describes no image. Read as
  // EXIF's own kind, its tags are unknown ones, which come as lists.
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
