// A PGM or PPM image, through TurboJPEG.
#include <turbojpeg.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <new>

#include "nn/io/images/codecs.h"

namespace tandem::internal {

Picture decode_pgm_or_ppm(const InputFile& file) {
  const std::unique_ptr<void, void (*)(tjhandle)> reader(
      tj3Init(TJINIT_COMPRESS), tj3Destroy);
  if (reader == nullptr) {
    throw std::bad_alloc();
  }
  // TurboJPEG reopens the file by path. Each pixel takes at least one byte.
  tj3Set(reader.get(), TJPARAM_MAXPIXELS,
         static_cast<int>(std::min(kMaxPixels, file.regular_size())));
  int width = 0, height = 0, format = TJPF_RGB;
  errno = 0;
  const std::unique_ptr<uint8_t, void (*)(void*)> pixels(
      tj3LoadImage8(reader.get(), file.path().c_str(), &width, /*align=*/1,
                    &height, &format),
      tj3Free);
  if (pixels == nullptr && errno == ENOMEM) {
    throw std::bad_alloc();
  }
  if (pixels == nullptr) {  // tj3GetErrorStr() has no cause for a bad file.
    file.fail(
        "is cut off or corrupt: the PNM image has fewer samples than its "
        "header claims, or one that is not a number up to its maximum");
  }
  return {height,
          width,
          3,
          {pixels.get(), pixels.get() + int64_t{3} * height * width}};
}

}  // namespace tandem::internal
