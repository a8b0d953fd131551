// Highway compiles this file once for each instruction set.
#include "tensor/cpu/matmul/panel.h"

#include <array>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/matmul/panel.cc"
#include "hwy/foreach_target.h"
#include "tensor/cpu/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::internal::cpu::HWY_NAMESPACE {
namespace {

// A tile's sums take 24 of AVX-512's 32 registers, or 12 of the others' 16. A
// tile of one vector is taller, to have enough sums to hide their latency.
constexpr int kMaxRows = kStripRows;
constexpr int kMaxNarrowRows = 11;
constexpr int kMaxVectors = kLanes == 16 ? 4 : 2;
constexpr int64_t kWidth = kMaxVectors * kLanes;

// Some rows of a product, in `panels` panels that all have `columns` columns.
struct Strip {
  int64_t first_row, first_panel, panels, columns;
  const float* ahead;
};

template <int kRows, int kVectors>
HWY_INLINE void add_outer_product(const float* a, int64_t a_stride,
                                  const float* b,
                                  Vec (&sums)[kRows][kVectors]) {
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

// The last vector of each row has `last` values.
template <int kRows, int kVectors, bool kAccumulate, bool kWhole>
HWY_INLINE void store_sums(const Vec (&sums)[kRows][kVectors], float* c,
                           int64_t c_stride, int64_t last) {
#pragma GCC unroll 12
  for (int r = 0; r < kRows; ++r, c += c_stride) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      float* to = c + v * kLanes;
      const Vec sum = sums[r][v];
      if (kWhole || v + 1 < kVectors) {
        hn::StoreU(kAccumulate ? hn::Add(sum, hn::LoadU(kFloats, to)) : sum,
                   kFloats, to);
      } else {
        hn::StoreN(
            kAccumulate ? hn::Add(sum, hn::LoadN(kFloats, to, last)) : sum,
            kFloats, to, last);
      }
    }
  }
}

template <int kRows, int kVectors>
void tile(const PanelProduct& p, const Strip& strip) {
  const int64_t a_stride = p.a.row_stride;
  const int64_t a_step = p.a.column_stride;
  const int64_t b_step = p.panel_stride != 0 ? p.panel_stride : kWidth;
  const int64_t last = strip.columns - (kVectors - 1) * kLanes;
  // A masked store is slow on some processors. Where short rows follow each
  // other, a whole vector may spill over rows that are yet to be written.
  const bool whole =
      last == kLanes ||
      (kVectors == 1 && !p.accumulate && p.c_stride == last &&
       (p.rows - strip.first_row - kRows + 1) * p.c_stride >= kLanes);
  for (int64_t panel = strip.first_panel;
       panel < strip.first_panel + strip.panels; ++panel) {
    float* c = p.c + strip.first_row * p.c_stride + panel * kWidth;
    Vec sums[kRows][kVectors];
#pragma GCC unroll 24
    for (int i = 0; i < kRows * kVectors; ++i) {
      sums[i / kVectors][i % kVectors] = hn::Zero(kFloats);
      __builtin_prefetch(c + i / kVectors * p.c_stride + i % kVectors * kLanes,
                         1);
    }
    const float* a = p.a.data + strip.first_row * a_stride;
    const float* b = p.panel + panel * p.panel_spacing;
    if (const float* ahead = strip.ahead; ahead != nullptr && panel == 0) {
      const int64_t ahead_step = p.ahead.step;
      for (const float* const end = b + p.depth * b_step; b != end;
           b += b_step, a += a_step, ahead += ahead_step) {
        __builtin_prefetch(ahead, 0, 2);
        add_outer_product(a, a_stride, b, sums);
      }
    } else {
      for (int64_t run = p.runs; run > 0;
           --run, a += p.run_stride - p.depth * a_step) {
        for (const float* const end = b + p.depth * b_step; b != end;
             b += b_step, a += a_step) {
          add_outer_product(a, a_stride, b, sums);
        }
      }
    }
    if (whole && p.accumulate) {
      store_sums<kRows, kVectors, true, true>(sums, c, p.c_stride, last);
    } else if (whole) {
      store_sums<kRows, kVectors, false, true>(sums, c, p.c_stride, last);
    } else if (p.accumulate) {
      store_sums<kRows, kVectors, true, false>(sums, c, p.c_stride, last);
    } else {
      store_sums<kRows, kVectors, false, false>(sums, c, p.c_stride, last);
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

// Each strip of rows sweeps across all the panels. The last rows are shared out
// evenly, since a tile of one or two cannot keep the multipliers busy.
void multiply_panel(const PanelProduct& p) {
  static constexpr auto kNarrow =
      narrow_tiles(std::make_integer_sequence<int, kMaxNarrowRows>());
  static constexpr auto kWide =
      wide_tiles(std::make_integer_sequence<int, kMaxRows*(kMaxVectors - 1)>());
  const auto tiles_for = [](int64_t columns) {
    return columns <= kLanes ? kNarrow.data()
                             : &kWide[((columns - 1) / kLanes - 1) * kMaxRows];
  };
  const int64_t panels = p.columns / kWidth;
  const int64_t rest = p.columns % kWidth;
  const int64_t most = p.columns <= kLanes ? kMaxNarrowRows : kMaxRows;
  for (int64_t row = 0, number = 0; row < p.rows; ++number) {
    const int64_t left = p.rows - row;
    const int64_t rows = left <= most          ? left
                         : left < 2 * most - 2 ? (left + 1) / 2
                                               : most;
    const float* ahead = p.ahead.first != nullptr && number < Lookahead::kStrips
                             ? p.ahead.first + number * p.ahead.spacing
                             : nullptr;
    if (panels > 0) {
      tiles_for(kWidth)[rows - 1](p, {row, 0, panels, kWidth, ahead});
    }
    if (rest > 0) {
      tiles_for(rest)[rows - 1](p, {row, panels, 1, rest, ahead});
    }
    row += rows;
  }
}

int64_t width() { return kWidth; }

template <int kFew, int kMany>
HWY_INLINE void dots(const DotProducts& p, int64_t first) {
  Vec sums[kMany][kFew];
#pragma GCC unroll 16
  for (int i = 0; i < kMany * kFew; ++i) {
    sums[i / kFew][i % kFew] = hn::Zero(kFloats);
  }
  const float* many = p.many.data + first * p.many.stride;
  const auto add = [&](int64_t k, auto load) HWY_ATTR {
#pragma GCC unroll 8
    for (int j = 0; j < kMany; ++j) {
      const Vec row = load(many + j * p.many.stride + k);
#pragma GCC unroll 4
      for (int i = 0; i < kFew; ++i) {
        sums[j][i] = hn::MulAdd(row, load(p.few.data + i * p.few.stride + k),
                                sums[j][i]);
      }
    }
  };
  int64_t k = 0;
  for (; k + kLanes <= p.depth; k += kLanes) {
    add(k, [](const float* from) HWY_ATTR { return hn::LoadU(kFloats, from); });
  }
  if (k < p.depth) {
    add(k, [&](const float* from)
               HWY_ATTR { return hn::LoadN(kFloats, from, p.depth - k); });
  }
#pragma GCC unroll 16
  for (int i = 0; i < kMany * kFew; ++i) {
    float& to =
        p.c[(first + i / kFew) * p.many.c_stride + i % kFew * p.few.c_stride];
    const float sum = hn::ReduceSum(kFloats, sums[i / kFew][i % kFew]);
    to = p.accumulate ? to + sum : sum;
  }
}

template <int kFew>
HWY_FLATTEN void all_dots(const DotProducts& p) {
  // As many rows of `many` at once as the registers can hold sums for.
  constexpr int kMany = kLanes == 16 || kFew <= 2 ? 4 : 2;
  int64_t j = 0;
  for (; j + kMany <= p.many.count; j += kMany) {
    dots<kFew, kMany>(p, j);
  }
  for (; j < p.many.count; ++j) {
    dots<kFew, 1>(p, j);
  }
}

void multiply_rows(const DotProducts& p) {
  static constexpr std::array kByRows{all_dots<1>, all_dots<2>, all_dots<3>,
                                      all_dots<4>};
  static_assert(kByRows.size() == kMaxFewRows);
  kByRows[p.few.count - 1](p);
}

}  // namespace
}  // namespace tandem::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem::internal::cpu {

HWY_EXPORT(width);
HWY_EXPORT(multiply_panel);

int64_t panel_width() { return HWY_DYNAMIC_DISPATCH(width)(); }

void multiply(const PanelProduct& product) {
  HWY_DYNAMIC_DISPATCH(multiply_panel)(product);
}

HWY_EXPORT(multiply_rows);

void multiply(const DotProducts& products) {
  HWY_DYNAMIC_DISPATCH(multiply_rows)(products);
}

}  // namespace tandem::internal::cpu
#endif
