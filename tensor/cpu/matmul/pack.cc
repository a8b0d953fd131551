// Copies operands into the order that panel.cc reads them in. Highway compiles
// this file once for each instruction set.
#include <algorithm>

#include "tensor/cpu/matmul/panel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/matmul/pack.cc"
#include "hwy/foreach_target.h"
#include "tensor/cpu/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::internal::cpu::HWY_NAMESPACE {
namespace {

// Eight lanes at most: more rows at once could evict each other from the cache.
using Short = hn::CappedTag<float, 8>;
constexpr Short kShort;
constexpr auto kShortLanes = static_cast<int64_t>(hn::MaxLanes(kShort));

// Loads four values at `from` and, with eight lanes, four at `from + gap`.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_fours(Tag tag, const float* from, int64_t gap) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return hn::LoadU(tag, from);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, hn::LoadU(half, from + gap), hn::LoadU(half, from));
  }
}

// Turns kShortLanes rows of four into four rows of kShortLanes.
HWY_INLINE void transpose_fours(const float* from, int64_t from_stride,
                                float* to, int64_t to_stride) {
  const auto row = [&](int i) HWY_ATTR {
    return load_fours(kShort, from + i * from_stride, 4 * from_stride);
  };
  const auto low_even = hn::InterleaveLower(kShort, row(0), row(2));
  const auto low_odd = hn::InterleaveLower(kShort, row(1), row(3));
  const auto high_even = hn::InterleaveUpper(kShort, row(0), row(2));
  const auto high_odd = hn::InterleaveUpper(kShort, row(1), row(3));
  hn::StoreU(hn::InterleaveLower(kShort, low_even, low_odd), kShort, to);
  hn::StoreU(hn::InterleaveUpper(kShort, low_even, low_odd), kShort,
             to + to_stride);
  hn::StoreU(hn::InterleaveLower(kShort, high_even, high_odd), kShort,
             to + 2 * to_stride);
  hn::StoreU(hn::InterleaveUpper(kShort, high_even, high_odd), kShort,
             to + 3 * to_stride);
}

void pack_columns(StridedMatrix from, int64_t depth, int64_t columns,
                  float* panel, int64_t stride) {
  const int64_t whole = columns / kLanes * kLanes;
  for (int64_t k = 0; whole < columns && k < depth; ++k) {
    hn::StoreU(hn::Zero(kFloats), kFloats, panel + k * stride + whole);
  }
  for (int64_t j = 0; j < columns; j += kShortLanes) {
    // The last group overlaps the one before it.
    const int64_t first =
        std::max<int64_t>(std::min(j, columns - kShortLanes), 0);
    int64_t k = 0;
    if (from.row_stride == 1 && columns >= kShortLanes) {
      for (const float* source = from.from(0, first).data; k + 4 <= depth;
           k += 4) {
        transpose_fours(source + k, from.column_stride,
                        panel + k * stride + first, stride);
      }
    }
    for (; k < depth; ++k) {
      for (int64_t i = j; i < std::min(j + kShortLanes, columns); ++i) {
        panel[k * stride + i] = *from.from(k, i).data;
      }
    }
  }
}

// Panels have `width` columns each.
void pack(const StridedMatrix& matrix, int64_t depth, int64_t columns,
          float* panels, int64_t width, int64_t stride, int64_t spacing) {
  const StridedMatrix from = matrix;
  if (from.column_stride != 1 && columns > 1) {
    for (int64_t j = 0; j < columns; j += width, panels += spacing) {
      pack_columns(from.from(0, j), depth, std::min(width, columns - j), panels,
                   stride);
    }
    return;
  }
  const int64_t whole = columns / kLanes * kLanes;
  for (int64_t k = 0; k < depth; ++k) {
    const float* row = from.data + k * from.row_stride;
    float* to = panels + k * stride;
    int64_t filled = 0;
    for (int64_t j = 0; j < whole; j += kLanes) {
      hn::StoreU(hn::LoadU(kFloats, row + j), kFloats, to + filled);
      filled += kLanes;
      if (filled == width) {
        filled = 0;
        to += spacing;
      }
    }
    if (whole < columns) {
      hn::StoreU(hn::LoadN(kFloats, row + whole, columns - whole), kFloats,
                 to + filled);
    }
  }
}

void pack_left(const StridedMatrix& matrix, int64_t rows, int64_t depth,
               float* strips, int64_t spacing) {
  constexpr int64_t kCopied = kStripRows + kStripOverrun;
  constexpr int64_t kStepsAhead = 8;
  const StridedMatrix from = matrix;
  // Whole vectors may be read from the strips that have enough rows below.
  const int64_t quick = from.row_stride == 1 && rows >= kCopied
                            ? (rows - kStripOverrun) / kStripRows
                            : 0;
  const int64_t rest = quick * kStripRows;
  for (int64_t k = 0; k < depth; ++k) {
    const float* column = from.data + k * from.column_stride;
    float* to = strips + k * kStripRows;
    for (int64_t i = 0; i < rest; i += kMaxLanes) {
      __builtin_prefetch(column + kStepsAhead * from.column_stride + i);
    }
    for (int64_t i = 0; i < rest; i += kStripRows, to += spacing) {
      hwy::CopyBytes<kCopied * sizeof(float)>(column + i, to);
    }
    if (from.row_stride == 1 && rows - rest == kStripRows) {
      hwy::CopyBytes<kStripRows * sizeof(float)>(column + rest, to);
      continue;
    }
    for (int64_t i = rest; i < rows; i += kStripRows, to += spacing) {
      for (int64_t r = 0; r < std::min(kStripRows, rows - i); ++r) {
        to[r] = column[(i + r) * from.row_stride];
      }
    }
  }
}

}  // namespace
}  // namespace tandem::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem::internal::cpu {

HWY_EXPORT(pack);
HWY_EXPORT(pack_left);

void pack_panel(StridedMatrix from, int64_t depth, int64_t columns,
                float* panel, int64_t panel_stride) {
  HWY_DYNAMIC_DISPATCH(pack)(from, depth, columns, panel, columns, panel_stride,
                             0);
}

void pack_panels(StridedMatrix from, int64_t depth, int64_t columns,
                 float* panels, int64_t panel_stride, int64_t spacing) {
  HWY_DYNAMIC_DISPATCH(pack)(from, depth, columns, panels, panel_width(),
                             panel_stride, spacing);
}

void pack_strips(StridedMatrix from, int64_t rows, int64_t depth, float* strips,
                 int64_t spacing) {
  HWY_DYNAMIC_DISPATCH(pack_left)(from, rows, depth, strips, spacing);
}

}  // namespace tandem::internal::cpu
#endif
