// The innermost matrix product, on one thread.
//
// Its right operand is a *panel*: a matrix at most `panel_width()`
// floats wide, which is as many as the processor's registers can accumulate at
// once. The left operand is read one value at a time, so it may have any
// strides, and need not be copied.
#pragma once

#include <cstdint>

namespace tandem::internal::cpu {

// A panel this deep stays in the first-level cache.
inline constexpr int64_t kPanelDepth = 128;

// Rows are read in whole vectors, of at most this many floats.
inline constexpr int64_t kMaxLanes = 16;

// A *strip* is this many rows of the left operand, multiplied at once.
inline constexpr int64_t kStripRows = 6;

int64_t panel_width();

template <class T>
struct Strided {
  Strided from(int64_t row, int64_t column) const {
    return {data + row * row_stride + column * column_stride, row_stride,
            column_stride};
  }
  Strided transposed() const { return {data, column_stride, row_stride}; }

  const T* data;
  int64_t row_stride;
  int64_t column_stride;
};
using StridedMatrix = Strided<float>;

// Copies [depth, columns] to a panel, and fills its last vector with zeros.
void pack_panel(StridedMatrix from, int64_t depth, int64_t columns,
                float* panel, int64_t panel_stride = panel_width());

// The same for any number of columns, to panels that are `spacing` apart.
void pack_panels(StridedMatrix from, int64_t depth, int64_t columns,
                 float* panels, int64_t panel_stride, int64_t spacing);

// Copies [rows, depth] to strips that are `spacing` apart, each a transposed
// [depth, kStripRows]. It may write kStripOverrun floats past the end of each.
inline constexpr int64_t kStripOverrun = 2;
void pack_strips(StridedMatrix from, int64_t rows, int64_t depth, float* strips,
                 int64_t spacing);

// Returns the distance between packed panels or strips, in floats: whole cache
// lines, plus one so that they map to different cache sets.
inline int64_t packed_spacing(int64_t depth, int64_t stride) {
  return ((depth * stride + kMaxLanes - 1) / kMaxLanes + 1) * kMaxLanes;
}

// Rounds up to an odd number of cache lines. Rows or planes a power of two
// apart would evict each other from the cache.
inline int64_t odd_lines(int64_t size) {
  return ((size + kMaxLanes - 1) / kMaxLanes | 1) * kMaxLanes;
}

// Memory to prefetch during a product. Each of the first kStrips strips fetches
// a cache line for each step in depth.
struct Lookahead {
  static constexpr int64_t kStrips = 4;

  const float* first = nullptr;
  int64_t step = 0;     // Between the lines of one strip.
  int64_t spacing = 0;  // Between the first lines of two strips.
};

// c[rows, columns] = a[rows, depth] panel[depth, columns], or += that.
struct PanelProduct {
  int64_t rows, columns, depth;
  StridedMatrix a;
  const float* panel;
  float* c;
  int64_t c_stride;
  bool accumulate;
  int64_t panel_stride = 0;  // 0 means `panel_width()`.
  // The sum may span several runs of `depth` elements each. The runs are
  // `run_stride` apart in `a`, and consecutive in the panel.
  int64_t runs = 1;
  int64_t run_stride = 0;
  // The distance between panels, if `columns` needs more than one.
  int64_t panel_spacing = 0;
  Lookahead ahead = {};  // Only with one run.
};

void multiply(const PanelProduct& product);

// A matrix product as dot products, on one thread. It suits a few rows times a
// transposed matrix, which it reads once and in order.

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
