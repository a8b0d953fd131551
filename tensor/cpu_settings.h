// Setting how the CPU computes.
#pragma once

namespace tandem::cpu {

// For the whole process.
struct Settings {
  // Winograd's algorithm is faster than a direct sum, but rounds more. Either
  // way, windows of zeros, masked filters and counts are exact, and a NaN stays
  // in its window.
  bool conv_allow_winograd = true;
  // A compiled function may add up products in another order than eager mode
  // does, such as those that a recurrence adds to a weight's gradient. Turn it
  // off for the two modes to agree bit for bit.
  bool allow_reordered_sums = true;
};

Settings settings();
void set_settings(const Settings& settings);

}  // namespace tandem::cpu
