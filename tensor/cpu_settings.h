// Setting how the CPU computes.
#pragma once

namespace tandem::cpu {

// For the whole process.
struct Settings {
  // Winograd's algorithm is faster, but rounds across a tile of outputs, so a
  // result that should be exactly zero may not be. Turn it off to convolve
  // masks, as partial convolutions do.
  bool conv_allow_winograd = true;
};

Settings settings();
void set_settings(const Settings& settings);

}  // namespace tandem::cpu
