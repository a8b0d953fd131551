// Reads pictures from one file, and writes their transforms to another.
#include <string>

#include "tandem.h"

int main(int, char** argv) {
  namespace data = tandem::data;
  using tandem::Size2d;
  using Mode = data::InterpolationMode;
  tandem::StateDict all;
  for (const auto& [name, image] : tandem::load_safetensors(argv[1])) {
    const auto key = [&](const char* op, auto... numbers) {
      return ((name + " " + op) + ... + (" " + std::to_string(numbers)));
    };
    for (const Size2d size : {Size2d(7, 9), Size2d(64, 80), Size2d(100, 11),
                              Size2d(30, 53), Size2d(1)}) {
      all[key("bilinear", size.height, size.width)] = data::resize(image, size);
      all[key("bicubic", size.height, size.width)] =
          data::resize(image, size, {Mode::kBicubic});
    }
    for (const double factor : {0.0, 0.6, 1.0, 1.7}) {
      all[key("brightness", factor)] = data::adjust_brightness(image, factor);
      all[key("contrast", factor)] = data::adjust_contrast(image, factor);
      all[key("saturation", factor)] = data::adjust_saturation(image, factor);
    }
    for (const double factor : {-0.5, -0.1, 0.0, 0.3}) {
      all[key("hue", factor)] = data::adjust_hue(image, factor);
    }
    all[key("grey")] = data::rgb_to_grayscale(image);
    all[key("vflip")] = data::vflip(image);
  }
  tandem::save_safetensors(all, argv[2]);
}
