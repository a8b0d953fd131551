// Linear combinations of a few long rows, on one thread.
#pragma once

#include <cstdint>

#include "tensor/cpu/matmul/panel.h"

namespace tandem::internal::cpu {

inline constexpr int64_t kMaxMixed = 8;

// to[rows, columns] = weights[rows, depth] from[depth, columns], or += that.
struct Mixture {
  StridedMatrix weights;
  int64_t rows, depth, columns;  // The depth is at most kMaxMixed.
  const float* from;
  int64_t from_stride;
  float* to;
  int64_t to_stride;
  bool accumulate = false;
};

void mix(const Mixture& mixture);

}  // namespace tandem::internal::cpu
