// Highway compiles this file once for each instruction set.
#include "tensor/cpu/matmul/panel.h"

#include <algorithm>
#include <array>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/matmul/panel.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::internal::cpu {
namespace HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vec = hn::Vec<Floats>;

constexpr Floats kFloats;
constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(kFloats));
// A tile's sums take 24 of AVX-512's 32 registers, or 12 of the others' 16. A
// tile of one vector is taller, to have enough sums to hide their latency.
constexpr int kMaxRows = 6;
constexpr int kMaxNarrowRows = 11;
constexpr int kMaxVectors = kLanes == 16 ? 4 : 2;
constexpr int64_t kWidth = kMaxVectors * kLanes;

template <int kRows, int kVectors>
void tile(const PanelProduct& p, int64_t first_row) {
  const int64_t a_stride = p.a.row_stride;
  const int64_t a_step = p.a.column_stride;
  const int64_t c_stride = p.c_stride;
  const float* a = p.a.data + first_row * a_stride;
  float* c = p.c + first_row * c_stride;
  Vec sums[kRows][kVectors];
#pragma GCC unroll 24
  for (int i = 0; i < kRows * kVectors; ++i) {
    sums[i / kVectors][i % kVectors] = hn::Zero(kFloats);
    __builtin_prefetch(c + i / kVectors * c_stride + i % kVectors * kLanes, 1);
  }
  const int64_t b_step = p.panel_stride != 0 ? p.panel_stride : kWidth;
  const float* b = p.panel;
  for (int64_t run = p.runs; run > 0;
       --run, a += p.run_stride - p.depth * a_step) {
    for (const float* const end = b + p.depth * b_step; b != end;
         b += b_step, a += a_step) {
      Vec right[kVectors];
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        right[v] = hn::LoadU(kFloats, b + v * kLanes);
      }
#pragma GCC unroll 12
      for (int r = 0; r < kRows; ++r) {
        const Vec left = hn::Set(kFloats, a[r * a_stride]);
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v) {
          sums[r][v] = hn::MulAdd(left, right[v], sums[r][v]);
        }
      }
    }
  }
  const int64_t last = p.columns - (kVectors - 1) * kLanes;
  const bool accumulate = p.accumulate;
  // A masked store is slow on some processors. Where short rows follow each
  // other, a whole vector may spill over rows that are yet to be written.
  const bool spills = kVectors == 1 && !accumulate && c_stride == last &&
                      (p.rows - first_row - kRows + 1) * c_stride >= kLanes;

#pragma GCC unroll 24
  for (int i = 0; i < kRows * kVectors; ++i) {
    float* to = c + i / kVectors * c_stride + i % kVectors * kLanes;
    const Vec sum = sums[i / kVectors][i % kVectors];
    if (i % kVectors + 1 < kVectors || last == kLanes || spills) {
      hn::StoreU(accumulate ? hn::Add(sum, hn::LoadU(kFloats, to)) : sum,
                 kFloats, to);
    } else {
      hn::StoreN(accumulate ? hn::Add(sum, hn::LoadN(kFloats, to, last)) : sum,
                 kFloats, to, last);
    }
  }
}

template <int... kIndex>
constexpr auto narrow_tiles(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array{tile<kIndex + 1, 1>...};
}

template <int... kIndex>
constexpr auto wide_tiles(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array{tile<kIndex % kMaxRows + 1, kIndex / kMaxRows + 2>...};
}

// The last rows are shared out evenly, since a tile of one or two cannot keep
// the multipliers busy.
void multiply_panel(const PanelProduct& p) {
  static constexpr auto kNarrow =
      narrow_tiles(std::make_integer_sequence<int, kMaxNarrowRows>());
  static constexpr auto kWide =
      wide_tiles(std::make_integer_sequence<int, kMaxRows*(kMaxVectors - 1)>());
  const bool narrow = p.columns <= kLanes;
  const int64_t most = narrow ? kMaxNarrowRows : kMaxRows;
  const auto* by_rows = narrow
                            ? kNarrow.data()
                            : &kWide[((p.columns - 1) / kLanes - 1) * kMaxRows];
  for (int64_t row = 0; row < p.rows;) {
    const int64_t left = p.rows - row;
    const int64_t rows = left <= most          ? left
                         : left < 2 * most - 2 ? (left + 1) / 2
                                               : most;
    by_rows[rows - 1](p, row);
    row += rows;
  }
}

// Four rows of four, which every instruction set can turn in its registers.
HWY_INLINE void transpose_square(const float* from, int64_t from_stride,
                                 float* to, int64_t to_stride) {
  const hn::FixedTag<float, 4> d;
  const auto row = [&](int i) HWY_ATTR {
    return hn::LoadU(d, from + i * from_stride);
  };
  const auto low_even = hn::InterleaveLower(d, row(0), row(2));
  const auto low_odd = hn::InterleaveLower(d, row(1), row(3));
  const auto high_even = hn::InterleaveUpper(d, row(0), row(2));
  const auto high_odd = hn::InterleaveUpper(d, row(1), row(3));
  hn::StoreU(hn::InterleaveLower(d, low_even, low_odd), d, to);
  hn::StoreU(hn::InterleaveUpper(d, low_even, low_odd), d, to + to_stride);
  hn::StoreU(hn::InterleaveLower(d, high_even, high_odd), d,
             to + 2 * to_stride);
  hn::StoreU(hn::InterleaveUpper(d, high_even, high_odd), d,
             to + 3 * to_stride);
}

void pack(StridedMatrix from, int64_t depth, int64_t columns, float* panel,
          int64_t stride) {
  const int64_t whole = columns / kLanes * kLanes;
  if (from.column_stride == 1 || columns == 1) {
    for (int64_t k = 0; k < depth; ++k, panel += stride) {
      const float* row = from.data + k * from.row_stride;
      for (int64_t j = 0; j < whole; j += kLanes) {
        hn::StoreU(hn::LoadU(kFloats, row + j), kFloats, panel + j);
      }
      if (whole < columns) {
        hn::StoreU(hn::LoadN(kFloats, row + whole, columns - whole), kFloats,
                   panel + whole);
      }
    }
    return;
  }
  for (int64_t k = 0; whole < columns && k < depth; ++k) {
    hn::StoreU(hn::Zero(kFloats), kFloats, panel + k * stride + whole);
  }
  for (int64_t j = 0; j < columns; j += 4) {
    int64_t k = 0;
    for (; from.row_stride == 1 && j + 4 <= columns && k + 4 <= depth; k += 4) {
      transpose_square(from.from(k, j).data, from.column_stride,
                       panel + k * stride + j, stride);
    }
    for (; k < depth; ++k) {
      for (int64_t i = j; i < std::min(j + 4, columns); ++i) {
        panel[k * stride + i] = *from.from(k, i).data;
      }
    }
  }
}

int64_t width() { return kWidth; }

}  // namespace
}  // namespace HWY_NAMESPACE
}  // namespace tandem::internal::cpu
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem::internal::cpu {

HWY_EXPORT(width);
HWY_EXPORT(pack);
HWY_EXPORT(multiply_panel);

int64_t panel_width() { return HWY_DYNAMIC_DISPATCH(width)(); }

void pack_panel(StridedMatrix from, int64_t depth, int64_t columns,
                float* panel, int64_t panel_stride) {
  HWY_DYNAMIC_DISPATCH(pack)(from, depth, columns, panel, panel_stride);
}

void multiply(const PanelProduct& product) {
  HWY_DYNAMIC_DISPATCH(multiply_panel)(product);
}

}  // namespace tandem::internal::cpu
#endif
