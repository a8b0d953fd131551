// Draws curves of losses, as an SVG picture.
#pragma once

#include <string>
#include <vector>

namespace tandem::demos {

struct Curve {
  std::string name;
  std::vector<double> values;  // One for each step.
};

// A long curve is averaged down to a few hundred points. Values that are not
// finite are left out.
std::string loss_chart(const std::vector<Curve>& curves);

}  // namespace tandem::demos
