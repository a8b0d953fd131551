// The innermost matrix product, on one thread.
//
// Its right operand is a *panel*: a matrix whose rows are `panel_width()`
// floats apart, which is as many as the processor's registers can accumulate at
// once. The left operand is read one value at a time, so it may have any
// strides, and need not be copied.
#pragma once

#include <cstdint>

namespace tandem::internal::cpu {

// A panel this deep stays in the first-level cache.
inline constexpr int64_t kPanelDepth = 128;

int64_t panel_width();

struct StridedMatrix {
  const float* data;
  int64_t row_stride;
  int64_t column_stride;
};

// Copies [depth, columns] to a panel, and fills its last vector with zeros.
void pack_panel(StridedMatrix from, int64_t depth, int64_t columns,
                float* panel);

// c[rows, columns] = a[rows, depth] panel[depth, columns], or += that.
struct PanelProduct {
  int64_t rows, columns, depth;
  StridedMatrix a;
  const float* panel;
  float* c;
  int64_t c_stride;
  bool accumulate;
};

void multiply(const PanelProduct& product);

}  // namespace tandem::internal::cpu
