// The first frame of a GIF, on its canvas, through giflib.
#include <gif_lib.h>

#include <algorithm>
#include <array>
#include <new>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "nn/io/codecs.h"

namespace tandem::internal {
namespace {

struct Source {
  [[noreturn]] void fail(int code) const {
    if (code == D_GIF_ERR_NOT_ENOUGH_MEM) {
      throw std::bad_alloc();
    }
    file.fail(
        ran_out ? "is cut off: the GIF image ends early"
                : absl::StrCat("is a corrupt GIF image: ",
                               absl::NullSafeStringView(GifErrorString(code))));
  }

  const InputFile& file;
  std::span<const uint8_t> unread;
  bool ran_out = false;
};

Source& source_of(const GifFileType* gif) {
  return *static_cast<Source*>(gif->UserData);
}

int on_read(GifFileType* gif, GifByteType* to, int wanted) {
  Source& source = source_of(gif);
  const int count =
      static_cast<int>(std::min<size_t>(wanted, source.unread.size()));
  std::copy_n(source.unread.begin(), count, to);
  source.unread = source.unread.subspan(count);
  source.ran_out |= count < wanted;
  return count;
}

void check(const GifFileType* gif, int status) {
  if (status != GIF_OK) {
    source_of(gif).fail(gif->Error);
  }
}

// Reads up to the first frame's pixels. Returns the colour of the canvas around
// it, which for Pillow is the transparent one, or else the palette's first.
int find_frame(GifFileType* gif) {
  GraphicsControlBlock control = {.TransparentColor = NO_TRANSPARENT_COLOR};
  for (GifRecordType record = UNDEFINED_RECORD_TYPE;
       record != IMAGE_DESC_RECORD_TYPE;) {
    check(gif, DGifGetRecordType(gif, &record));
    if (record == TERMINATE_RECORD_TYPE) {
      source_of(gif).fail(D_GIF_ERR_NO_IMAG_DSCR);
    }
    if (record == EXTENSION_RECORD_TYPE) {
      int code = 0;
      GifByteType* block = nullptr;  // Its length, and then its bytes.
      check(gif, DGifGetExtension(gif, &code, &block));
      if (code == GRAPHICS_EXT_FUNC_CODE && block != nullptr) {
        DGifExtensionToGCB(block[0], block + 1, &control);
      }
      while (block != nullptr) {
        check(gif, DGifGetExtensionNext(gif, &block));
      }
    }
  }
  check(gif, DGifGetImageDesc(gif));
  return std::max(control.TransparentColor, 0);
}

// A frame's rows, in the order in which they are stored.
std::vector<int> row_order(const GifImageDesc& frame) {
  struct Pass {
    int first, step;
  };
  std::vector<int> rows;
  for (const Pass pass : frame.Interlace
                             ? std::vector<Pass>{{0, 8}, {4, 8}, {2, 4}, {1, 2}}
                             : std::vector<Pass>{{0, 1}}) {
    for (int row = pass.first; row < frame.Height; row += pass.step) {
      rows.push_back(row);
    }
  }
  return rows;
}

}  // namespace

Picture decode_gif(const InputFile& file, std::span<const uint8_t> bytes) {
  Source source{file, bytes};
  int code = 0;
  GifFileType* gif = DGifOpen(&source, on_read, &code);
  if (gif == nullptr) {
    source.fail(code);
  }
  const absl::Cleanup close = [&] { DGifCloseFile(gif, nullptr); };
  const int background = find_frame(gif);
  const GifImageDesc& frame = gif->Image;
  const int64_t height = std::max(gif->SHeight, frame.Top + frame.Height);
  const int64_t width = std::max(gif->SWidth, frame.Left + frame.Width);
  check_claimed_size(file, height, width, bytes.size());

  std::vector<GifPixelType> indices(height * width, background);
  for (const int row : row_order(frame)) {
    check(gif, DGifGetLine(
                   gif, indices.data() + (frame.Top + row) * width + frame.Left,
                   frame.Width));
  }
  const ColorMapObject* palette =
      frame.ColorMap != nullptr ? frame.ColorMap : gif->SColorMap;
  if (palette == nullptr) {
    return {height, width, 1, std::move(indices)};
  }
  Picture picture{height, width, 3, std::vector<uint8_t>(3 * indices.size())};
  for (size_t i = 0; i < indices.size(); ++i) {
    if (indices[i] < palette->ColorCount) {
      const GifColorType& color = palette->Colors[indices[i]];
      std::ranges::copy(std::array{color.Red, color.Green, color.Blue},
                        &picture.pixels[3 * i]);
    }
  }
  return picture;
}

}  // namespace tandem::internal
