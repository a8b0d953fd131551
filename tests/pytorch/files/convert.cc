// Reads a file, and saves its tensors as safetensors:
//
//   convert weights|picture|upright_picture IN [OUT]
#include <iostream>
#include <string>

#include "tandem.h"

int main(int argc, char** argv) try {
  if (argc < 3) {
    std::cerr << "usage: convert weights|picture|upright_picture IN [OUT]\n";
    return 2;
  }
  const std::string kind = argv[1];
  const tandem::StateDict state =
      kind == "weights"
          ? tandem::load_weights(argv[2])
          : tandem::StateDict{
                {"picture",
                 tandem::load_image(argv[2], {.apply_exif_orientation =
                                                  kind == "upright_picture"})}};
  if (argc > 3) {
    tandem::save_safetensors(state, argv[3]);
  }
} catch (const tandem::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
