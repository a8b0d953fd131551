// Where each element of a padded or interpolated line comes from.
#pragma once

#include <cstdint>
#include <vector>

#include "tensor/ir/op.h"

namespace tandem::internal {

// Element i is lerp(x[lower[i]], x[upper[i]], weights[i]). Only the linear
// modes have `upper` and `weights`. A constant border has a `lower` of -1.
struct LineSources {
  std::vector<int64_t> lower, upper;
  std::vector<double> weights;
};

LineSources line_sources(Resampling mode, const ResampledAxis& axis);

}  // namespace tandem::internal
