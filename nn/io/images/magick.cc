// BMP, GIF, TIFF and PBM images, through GraphicsMagick.
#include <magick/api.h>
#include <omp.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <new>
#include <string>

#include "nn/io/file/file_kind.h"
#include "nn/io/images/codecs.h"

namespace tandem::internal {
namespace {

using OwnedImage = std::unique_ptr<Image, void (*)(Image*)>;

const char* coder_of(PictureFormat format) {
  return format == PictureFormat::kBmp    ? "BMP"
         : format == PictureFormat::kGif  ? "GIF"
         : format == PictureFormat::kTiff ? "TIFF"
                                          : "PBM";
}

// One file's decoding, on the calling thread alone: a loader's workers each
// decode a picture of their own.
class Decoding {
 public:
  Decoding(const InputFile& file, PictureFormat format)
      : file_(file), coder_(coder_of(format)) {
    GetExceptionInfo(&problem_);
    [[maybe_unused]] static const bool started = [&] {
      InitializeMagickEx("", MAGICK_OPT_NO_SIGNAL_HANDER, &problem_);
      // Otherwise pixels that do not fit in memory go to temporary files.
      return SetMagickResourceLimit(DiskResource, 0) != 0;
    }();
    omp_set_num_threads(1);
    errno = 0;
    options_.reset(CloneImageInfo(nullptr));
    options_->subrange = 1;  // The first frame or page.
    // With its coder named, GraphicsMagick tries no other, and runs no program.
    std::snprintf(options_->magick, MaxTextExtent, "%s", coder_);
    std::snprintf(options_->filename, MaxTextExtent, "%s:", coder_);
  }

  ~Decoding() {
    DestroyExceptionInfo(&problem_);
    omp_set_num_threads(threads_);
    omp_set_max_active_levels(levels_);
  }

  // `reader` is BlobToImage, or PingBlob for the header alone.
  OwnedImage read(decltype(BlobToImage) reader,
                  std::span<const uint8_t> bytes) {
    OwnedImage image(
        reader(options_.get(), bytes.data(), bytes.size(), &problem_),
        DestroyImageList);
    check(image != nullptr);
    return image;
  }

  Picture picture_of(Image* image) {
    Picture picture{static_cast<int64_t>(image->rows),
                    static_cast<int64_t>(image->columns), 3};
    picture.pixels.resize(3 * image->rows * image->columns);
    picture.orientation = image->orientation;
    check(TransformColorspace(image, RGBColorspace) != 0 &&
          DispatchImage(image, 0, 0, image->columns, image->rows, "RGB",
                        CharPixel, picture.pixels.data(), &problem_) != 0);
    if (problem_.severity == CorruptImageWarning) {
      file_.warn("is damaged, so some pixels may be wrong: " + cause());
    }
    return picture;
  }

 private:
  std::string cause() const {
    return std::string(absl::NullSafeStringView(problem_.reason));
  }

  // After some errors there is still an image, with pixels missing.
  void check(bool succeeded) const {
    if (succeeded && problem_.severity < ErrorException) {
      return;
    }
    if (errno == ENOMEM) {
      throw std::bad_alloc();
    }
    file_.fail("is cut off, corrupt or unsupported as a ", coder_,
               " image: ", cause());
  }

  const InputFile& file_;
  const char* coder_;
  // GraphicsMagick changes both of these when it starts.
  const int threads_ = omp_get_max_threads();
  const int levels_ = omp_get_max_active_levels();
  ExceptionInfo problem_ = {};
  std::unique_ptr<ImageInfo, void (*)(ImageInfo*)> options_{nullptr,
                                                            DestroyImageInfo};
};

// The width and height of the canvas that a GIF's first frame lies on.
std::pair<int64_t, int64_t> canvas_of(const Image& frame) {
  return {std::max<int64_t>(frame.page.width, frame.page.x + frame.columns),
          std::max<int64_t>(frame.page.height, frame.page.y + frame.rows)};
}

// As in Pillow, the canvas has the transparent colour, or else the first.
Picture on_canvas(const Picture& picture, const Image& frame) {
  const auto [width, height] = canvas_of(frame);
  const std::span palette(frame.colormap, frame.colors);
  const auto clear =
      std::ranges::find(palette, TransparentOpacity, &PixelPacket::opacity);
  const PixelPacket color = palette.empty()          ? PixelPacket{}
                            : clear == palette.end() ? palette[0]
                                                     : *clear;
  Picture canvas{height, width, 3};
  for (int64_t i = 0; i < height * width; ++i) {
    canvas.pixels.insert(canvas.pixels.end(),
                         {color.red, color.green, color.blue});
  }
  for (int64_t y = 0; y < picture.height; ++y) {
    std::copy_n(
        &picture.pixels[3 * y * picture.width], 3 * picture.width,
        &canvas.pixels[3 * ((frame.page.y + y) * width + frame.page.x)]);
  }
  return canvas;
}

// The number of green bits in a 16-bit BMP: 5 (RGB555) or 6 (RGB565). Returns 0
// for any other BMP.
int green_bits_of(std::span<const uint8_t> bmp) {
  constexpr size_t kBits = 28, kCompression = 30, kGreenMask = 58;
  const auto field = [&](size_t offset) {
    return offset + 2 <= bmp.size() ? little_endian(bmp.subspan(offset, 2)) : 0;
  };
  return field(kBits) != 16           ? 0
         : field(kCompression) == 0   ? 5
         : field(kGreenMask) == 0x7e0 ? 6
                                      : 0;
}

// GraphicsMagick decodes RGB555 as RGB565, and scales white to 248. This
// repacks each pixel's 16 bits, then splits them correctly and scales to 255.
void resplit_bits(std::span<uint8_t> pixels, int green_bits) {
  for (size_t i = 0; i < pixels.size(); i += 3) {
    const int bits =
        pixels[i] >> 3 << 11 | pixels[i + 1] >> 2 << 5 | pixels[i + 2] >> 3;
    const auto level = [&](int first, int count) {
      const int most = (1 << count) - 1;
      return (bits >> first & most) * 255 / most;
    };
    pixels[i] = level(5 + green_bits, 5);
    pixels[i + 1] = level(5, green_bits);
    pixels[i + 2] = level(0, 5);
  }
}

// GraphicsMagick rounds a palette's 16-bit levels down, so that the colours of
// a mask of labels would be off by one.
void restore_palette(Image* image, const Palette& palette) {
  if (image->storage_class != PseudoClass || image->colors != palette.size() ||
      std::ranges::all_of(
          palette, [](auto color) { return color == decltype(color){}; })) {
    return;  // An old file's levels have no upper byte.
  }
  for (PixelPacket* color = image->colormap;
       const auto& [red, green, blue] : palette) {
    color->red = red, color->green = green, color->blue = blue;
    ++color;
  }
  SyncImage(image);
}

}  // namespace

Picture decode_with_magick(const InputFile& file,
                           std::span<const uint8_t> bytes) {
  const PictureFormat format = picture_format(bytes);
  const Palette palette =
      format == PictureFormat::kTiff ? tiff_palette(file, bytes) : Palette();
  Decoding decoding(file, format);
  const OwnedImage header = decoding.read(PingBlob, bytes);
  const auto [width, height] =
      format == PictureFormat::kGif
          ? canvas_of(*header)
          : std::pair<int64_t, int64_t>(header->columns, header->rows);
  check_claimed_size(file, height, width, bytes.size());

  const OwnedImage image = decoding.read(BlobToImage, bytes);
  restore_palette(image.get(), palette);
  Picture picture = decoding.picture_of(image.get());
  if (format == PictureFormat::kBmp && green_bits_of(bytes) > 0) {
    resplit_bits(picture.pixels, green_bits_of(bytes));
  }
  return format == PictureFormat::kGif ? on_canvas(picture, *image) : picture;
}

}  // namespace tandem::internal
