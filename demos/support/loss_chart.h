// Draws curves of losses, as an SVG picture.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tandem::demos {

struct Curve {
  std::string name;
  std::vector<double> values;  // One for each `stride` steps.
};

// A long curve is averaged down to a few hundred points. Values that are not
// finite are left out.
std::string loss_chart(const std::vector<Curve>& curves, int64_t stride = 1);

void save_loss_chart(const std::vector<Curve>& curves, const std::string& path,
                     int64_t stride = 1);

}  // namespace tandem::demos
