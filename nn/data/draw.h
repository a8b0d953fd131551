// Random numbers for transforms. They are drawn on the host, so using them in a
// compiled call causes no graph break.
#pragma once

#include <cstdint>

#include "tensor/ops/ops.h"

namespace tandem::internal {

inline double draw(double low = 0, double high = 1) {  // In [low, high).
  return low + (high - low) * to_uniform<double>(take_bits());
}

inline int64_t draw_up_to(int64_t last) {  // From 0 to `last`, both included.
  return static_cast<int64_t>(draw() * static_cast<double>(last + 1));
}

}  // namespace tandem::internal
