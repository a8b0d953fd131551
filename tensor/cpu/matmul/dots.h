// A matrix product as dot products, on one thread. It suits a few rows times a
// transposed matrix, which it reads once and in order.
#pragma once

#include <cstdint>

namespace tandem::internal::cpu {

inline constexpr int64_t kMaxFewRows = 4;

// c[i, j] = the dot product of few[i] and many[j], or += that.
struct DotProducts {
  struct Rows {
    const float* data;
    int64_t count;
    int64_t stride;
    int64_t c_stride;  // Between the results of two of these rows.
  };

  Rows few;  // At most kMaxFewRows.
  Rows many;
  int64_t depth;
  float* c;
  bool accumulate;
};

void multiply(const DotProducts& products);

}  // namespace tandem::internal::cpu
