// BMP and PNM images, through Leptonica and TurboJPEG.
#include <leptonica/allheaders.h>
#include <turbojpeg.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <memory>
#include <new>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "nn/io/codecs.h"

namespace tandem::internal {
namespace {

using Image =
    std::unique_ptr<PIX, decltype([](PIX* pix) { pixDestroy(&pix); })>;

// Leptonica has one handler of messages for the whole process. While a
// Complaints lives, it gets those of its own thread.
class Complaints {
 public:
  Complaints(const InputFile& file, const char* format)
      : file_(file), format_(format) {
    [[maybe_unused]] static const bool installed =
        (leptSetStderrHandler(on_message), true);
    current = this;
  }
  ~Complaints() { current = nullptr; }

  // After some errors Leptonica still returns an image, with pixels missing.
  void check(bool succeeded) const {
    if (!succeeded || !first_error_.empty()) {
      file_.fail(absl::StrCat("is cut off, corrupt or unsupported as a ",
                              format_, " image: ", first_error_));
    }
  }

  Image take(PIX* pix) const {
    Image image(pix);
    check(pix != nullptr);
    return image;
  }

 private:
  // Such as "Error in pixReadMemBmp: invalid depth".
  static void on_message(const char* text) {
    const std::string_view message = text;
    if (current == nullptr) {
      std::fputs(text, stderr);
    } else if (current->first_error_.empty() && message.starts_with("Error")) {
      current->first_error_ =
          absl::StripAsciiWhitespace(message.substr(message.find(':') + 1));
    }
  }

  static inline thread_local Complaints* current = nullptr;

  const InputFile& file_;
  const char* format_;
  std::string first_error_;
};

Picture picture_of(Image image, const Complaints& complaints) {
  image = complaints.take(
      pixRemoveColormap(image.get(), REMOVE_CMAP_TO_FULL_COLOR));
  image = complaints.take(pixConvertTo32(image.get()));
  Picture picture{pixGetHeight(image.get()), pixGetWidth(image.get()), 3};
  picture.pixels.reserve(3 * picture.height * picture.width);
  for (const uint32_t pixel :
       std::span(pixGetData(image.get()), picture.height * picture.width)) {
    for (const int shift : {L_RED_SHIFT, L_GREEN_SHIFT, L_BLUE_SHIFT}) {
      picture.pixels.push_back(pixel >> shift);
    }
  }
  return picture;
}

// Leptonica wants the plainest header there is. Editors add bytes at the end,
// and spell out the usual masks of the colours, neither of which changes a
// pixel. Returns the file without those.
std::vector<uint8_t> plain_bmp(const InputFile& file,
                               std::span<const uint8_t> bytes) {
  enum Field {
    kDataOffset = 10,
    kHeaderSize = 14,
    kWidth = 18,
    kHeight = 22,
    kBits = 28,
    kCompression = 30,
    kDataSize = 34,
    kMasks = 54
  };
  constexpr int64_t kPlainHeaderSize = 40, kBitFields = 3;
  const auto field = [&](size_t offset, size_t size = 4) -> int64_t {
    if (offset + size > bytes.size()) {
      file.fail("is cut off: the BMP image ends early");
    }
    return static_cast<int32_t>(little_endian(bytes.subspan(offset, size)));
  };
  const int64_t bits = field(kBits, 2), start = field(kDataOffset);
  const bool usual_masks = field(kCompression) == kBitFields && bits == 32 &&
                           field(kMasks) == 0xff0000 &&
                           field(kMasks + 4) == 0xff00 &&
                           field(kMasks + 8) == 0xff;
  if (field(kHeaderSize) < kPlainHeaderSize || bits == 16 ||
      (field(kCompression) != 0 && !usual_masks)) {
    file.fail(
        "is an unsupported BMP image: it is compressed, has 16 bits a pixel or "
        "an unusual order of colours, or is from OS/2");
  }
  if (start < kMasks || bits > 32) {
    file.fail("is a corrupt BMP image");
  }
  const int64_t height = std::abs(field(kHeight)),
                width = std::abs(field(kWidth));
  check_claimed_size(file, height, width, bytes.size());
  const int64_t end = start + (width * bits + 31) / 32 * 4 * height;
  check_claimed_size(file, height, width, bytes.size(), end);

  std::vector<uint8_t> plain(bytes.begin(), bytes.begin() + end);
  const auto set = [&](Field offset, uint32_t value) {
    std::memcpy(&plain[offset], &value, sizeof value);
  };
  set(kCompression, 0);
  set(kDataSize, 0);
  if (bits > 8) {  // It needs no palette.
    plain.erase(plain.begin() + kMasks, plain.begin() + start);
    set(kHeaderSize, kPlainHeaderSize);
    set(kDataOffset, kMasks);
  }
  return plain;
}

Picture decode_pbm(const InputFile& file, std::span<const uint8_t> bytes) {
  const Complaints complaints(file, "PNM");
  int width = 0, height = 0;
  complaints.check(readHeaderMemPnm(bytes.data(), bytes.size(), &width, &height,
                                    nullptr, nullptr, nullptr, nullptr) == 0);
  check_claimed_size(file, height, width, bytes.size(),
                     int64_t{height} * width / 8);
  return picture_of(complaints.take(pixReadMemPnm(bytes.data(), bytes.size())),
                    complaints);
}

}  // namespace

Picture decode_bmp(const InputFile& file, std::span<const uint8_t> bytes) {
  const std::vector<uint8_t> plain = plain_bmp(file, bytes);
  const Complaints complaints(file, "BMP");
  return picture_of(complaints.take(pixReadMemBmp(plain.data(), plain.size())),
                    complaints);
}

// Leptonica misreads or refuses most depths of grey and colour, and TurboJPEG
// reads all but black and white.
Picture decode_pnm(const InputFile& file, std::span<const uint8_t> bytes) {
  if (bytes[1] == '1' || bytes[1] == '4') {
    return decode_pbm(file, bytes);
  }
  const std::unique_ptr<void, void (*)(tjhandle)> reader(
      tj3Init(TJINIT_COMPRESS), tj3Destroy);
  if (reader == nullptr) {
    throw std::bad_alloc();
  }
  // It opens the file again. A pixel takes a byte at the least.
  tj3Set(reader.get(), TJPARAM_MAXPIXELS,
         static_cast<int>(std::min(kMaxPixels, file.regular_size())));
  int width = 0, height = 0, format = TJPF_RGB;
  const std::unique_ptr<uint8_t, void (*)(void*)> pixels(
      tj3LoadImage8(reader.get(), file.path().c_str(), &width, /*align=*/1,
                    &height, &format),
      tj3Free);
  if (pixels == nullptr) {
    file.fail(absl::StrCat("is cut off, corrupt or too large as a PNM image: ",
                           tj3GetErrorStr(reader.get())));
  }
  return {height,
          width,
          3,
          {pixels.get(), pixels.get() + int64_t{3} * height * width}};
}

}  // namespace tandem::internal
