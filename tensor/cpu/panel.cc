// Highway compiles this file once for each instruction set.
#include "tensor/cpu/panel.h"

#include <algorithm>
#include <array>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/panel.cc"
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
// A tile's sums take 24 of AVX-512's 32 registers, or 12 of the others' 16.
constexpr int kMaxRows = 6;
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
  const float* const end = p.panel + p.depth * kWidth;
  for (const float* b = p.panel; b != end; b += kWidth, a += a_step) {
    Vec right[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      right[v] = hn::LoadU(kFloats, b + v * kLanes);
    }
#pragma GCC unroll 6
    for (int r = 0; r < kRows; ++r) {
      const Vec left = hn::Set(kFloats, a[r * a_stride]);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        sums[r][v] = hn::MulAdd(left, right[v], sums[r][v]);
      }
    }
  }
  const int64_t last = p.columns - (kVectors - 1) * kLanes;
  const bool accumulate = p.accumulate;
#pragma GCC unroll 24
  for (int i = 0; i < kRows * kVectors; ++i) {
    float* to = c + i / kVectors * c_stride + i % kVectors * kLanes;
    const Vec sum = sums[i / kVectors][i % kVectors];
    if (i % kVectors + 1 < kVectors || last == kLanes) {
      hn::StoreU(accumulate ? hn::Add(sum, hn::LoadU(kFloats, to)) : sum,
                 kFloats, to);
    } else {
      hn::StoreN(accumulate ? hn::Add(sum, hn::LoadN(kFloats, to, last)) : sum,
                 kFloats, to, last);
    }
  }
}

template <int... kIndex>
constexpr auto make_tiles(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array{tile<kIndex % kMaxRows + 1, kIndex / kMaxRows + 1>...};
}

// Rows are shared out evenly, since a tile of one or two cannot keep the
// multipliers busy.
void multiply_panel(const PanelProduct& p) {
  static constexpr auto kTiles =
      make_tiles(std::make_integer_sequence<int, kMaxRows * kMaxVectors>());
  const auto* by_rows = &kTiles[(p.columns - 1) / kLanes * kMaxRows];
  for (int64_t row = 0; row < p.rows;) {
    const int64_t left = p.rows - row;
    const int64_t rows = left <= kMaxRows          ? left
                         : left < 2 * kMaxRows - 2 ? (left + 1) / 2
                                                   : kMaxRows;
    by_rows[rows - 1](p, row);
    row += rows;
  }
}

void pack(StridedMatrix from, int64_t depth, int64_t columns, float* panel) {
  if (from.column_stride == 1) {
    for (int64_t k = 0; k < depth; ++k) {
      for (int64_t j = 0; j < columns; j += kLanes) {
        hn::StoreU(hn::LoadN(kFloats, from.data + k * from.row_stride + j,
                             std::min(kLanes, columns - j)),
                   kFloats, panel + k * kWidth + j);
      }
    }
    return;
  }
  // A square at a time, so that both sides stay in the cache.
  for (int64_t top = 0; top < depth; top += kLanes) {
    const int64_t bottom = std::min(top + kLanes, depth);
    for (int64_t j = 0; j < (columns + kLanes - 1) / kLanes * kLanes; ++j) {
      for (int64_t k = top; k < bottom; ++k) {
        panel[k * kWidth + j] =
            j < columns
                ? from.data[k * from.row_stride + j * from.column_stride]
                : 0;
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
                float* panel) {
  HWY_DYNAMIC_DISPATCH(pack)(from, depth, columns, panel);
}

void multiply(const PanelProduct& product) {
  HWY_DYNAMIC_DISPATCH(multiply_panel)(product);
}

}  // namespace tandem::internal::cpu
#endif
