// A WebP image, or the first frame of an animation, through libwebp.
#include <webp/demux.h>

#include <algorithm>
#include <memory>

#include "nn/io/images/codecs.h"

namespace tandem::internal {

Picture decode_webp(const InputFile& file, std::span<const uint8_t> bytes) {
  const WebPData data = {bytes.data(), bytes.size()};
  WebPDemuxState state = WEBP_DEMUX_PARSE_ERROR;
  const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> chunks(
      WebPDemuxPartial(&data, &state), WebPDemuxDelete);
  if (state != WEBP_DEMUX_DONE || chunks == nullptr) {
    file.fail(state == WEBP_DEMUX_PARSE_ERROR
                  ? "is a corrupt WebP image"
                  : "is cut off: the WebP image ends early");
  }
  Picture picture{WebPDemuxGetI(chunks.get(), WEBP_FF_CANVAS_HEIGHT),
                  WebPDemuxGetI(chunks.get(), WEBP_FF_CANVAS_WIDTH), 3};
  check_claimed_size(file, picture.height, picture.width, bytes.size());
  if (WebPChunkIterator exif;
      WebPDemuxGetChunk(chunks.get(), "EXIF", 1, &exif)) {
    picture.exif.assign(exif.chunk.bytes, exif.chunk.bytes + exif.chunk.size);
    WebPDemuxReleaseChunkIterator(&exif);
  }

  const std::unique_ptr<WebPAnimDecoder, void (*)(WebPAnimDecoder*)> decoder(
      WebPAnimDecoderNew(&data, nullptr), WebPAnimDecoderDelete);
  uint8_t* rgba = nullptr;
  int milliseconds = 0;
  if (decoder == nullptr ||
      !WebPAnimDecoderGetNext(decoder.get(), &rgba, &milliseconds)) {
    file.fail("is a corrupt WebP image, or does not fit in memory");
  }
  picture.pixels.resize(3 * picture.height * picture.width);
  for (int64_t i = 0; i < picture.height * picture.width; ++i) {
    std::copy_n(rgba + 4 * i, 3, &picture.pixels[3 * i]);
  }
  return picture;
}

}  // namespace tandem::internal
