// PyTorch's default initialisation for linear and convolutional layers.
#pragma once

#include <cmath>
#include <cstdint>

#include "autograd/factories.h"
#include "autograd/ops.h"

namespace tandem::internal {

// Uniform within 1 / sqrt(fan_in) of zero.
inline Tensor default_init(const Shape& shape, int64_t fan_in) {
  const double bound =
      fan_in > 0 ? 1 / std::sqrt(static_cast<double>(fan_in)) : 0;
  return (rand(shape) * 2 - 1) * bound;
}

}  // namespace tandem::internal
