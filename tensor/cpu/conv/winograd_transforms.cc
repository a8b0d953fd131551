// Highway compiles this file once for each instruction set.
#include <algorithm>
#include <array>
#include <utility>

#include "tensor/cpu/conv/vector_loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/conv/winograd_transforms.cc"
#include "hwy/foreach_target.h"
#include "tensor/cpu/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::internal::cpu::HWY_NAMESPACE {
namespace {

constexpr int kSide = 6;

// factor * a + b
HWY_INLINE Vec scaled_sum(float factor, Vec a, Vec b) {
  return hn::MulAdd(hn::Set(kFloats, factor), a, b);
}

HWY_INLINE Vec scaled(float factor, Vec a) {
  return hn::Mul(hn::Set(kFloats, factor), a);
}

// Each overload transforms one row or column, and is selected by its array
// lengths. In the terms of winograd_tiles.h, this one is B x.
HWY_INLINE void transform(const Vec (&x)[6], Vec (&to)[6]) {
  const Vec even_one = scaled_sum(-4, x[2], x[4]);
  const Vec odd_one = scaled_sum(-4, x[1], x[3]);
  const Vec even_two = hn::Sub(x[4], x[2]);
  const Vec odd_two = hn::Sub(x[3], x[1]);
  to[0] = scaled_sum(4, hn::Sub(x[0], x[2]), even_two);
  to[1] = hn::Add(even_one, odd_one);
  to[2] = hn::Sub(even_one, odd_one);
  to[3] = scaled_sum(2, odd_two, even_two);
  to[4] = scaled_sum(-2, odd_two, even_two);
  to[5] = scaled_sum(-4, odd_two, hn::Sub(x[5], x[3]));
}

// A y
HWY_INLINE void transform(const Vec (&y)[4], Vec (&to)[6]) {
  const Vec even_one = hn::Add(y[0], y[2]);
  const Vec odd_one = hn::Add(y[1], y[3]);
  const Vec even_two = scaled_sum(4, y[2], y[0]);
  const Vec odd_two = scaled_sum(4, y[3], y[1]);
  to[0] = y[0];
  to[1] = hn::Add(even_one, odd_one);
  to[2] = hn::Sub(even_one, odd_one);
  to[3] = scaled_sum(2, odd_two, even_two);
  to[4] = scaled_sum(-2, odd_two, even_two);
  to[5] = y[3];
}

// A' p
HWY_INLINE void transform(const Vec (&p)[6], Vec (&to)[4]) {
  const Vec even_one = hn::Add(p[1], p[2]);
  const Vec odd_one = hn::Sub(p[1], p[2]);
  const Vec even_two = hn::Add(p[3], p[4]);
  const Vec odd_two = hn::Sub(p[3], p[4]);
  to[0] = hn::Add(hn::Add(p[0], even_one), even_two);
  to[1] = scaled_sum(2, odd_two, odd_one);
  to[2] = scaled_sum(4, even_two, even_one);
  to[3] = hn::Add(scaled_sum(8, odd_two, odd_one), p[5]);
}

// G w
HWY_INLINE void transform(const Vec (&w)[3], Vec (&to)[6]) {
  const Vec even_one = scaled(-1.0F / 6, hn::Add(w[0], w[2]));
  const Vec even_two = scaled(1.0F / 24, scaled_sum(4, w[2], w[0]));
  to[0] = scaled(1.0F / 4, w[0]);
  to[1] = scaled_sum(-1.0F / 6, w[1], even_one);
  to[2] = scaled_sum(1.0F / 6, w[1], even_one);
  to[3] = scaled_sum(1.0F / 12, w[1], even_two);
  to[4] = scaled_sum(-1.0F / 12, w[1], even_two);
  to[5] = w[2];
}

// G' p
HWY_INLINE void transform(const Vec (&p)[6], Vec (&to)[3]) {
  const Vec even_one = scaled(-1.0F / 6, hn::Add(p[1], p[2]));
  const Vec even_two = hn::Add(p[3], p[4]);
  to[0] = scaled_sum(1.0F / 4, p[0], scaled_sum(1.0F / 24, even_two, even_one));
  to[1] = scaled_sum(1.0F / 12, hn::Sub(p[3], p[4]),
                     scaled(1.0F / 6, hn::Sub(p[2], p[1])));
  to[2] = hn::Add(scaled_sum(1.0F / 6, even_two, even_one), p[5]);
}

// Down each column, and then along each row. Cells are numbered row by row.
template <int kFrom, int kTo, class Load, class Store>
HWY_INLINE void transform_square(Load load, Store store) {
  Vec halfway[kTo][kFrom];
#pragma GCC unroll 6
  for (int j = 0; j < kFrom; ++j) {
    Vec column[kFrom];
    Vec result[kTo];
#pragma GCC unroll 6
    for (int i = 0; i < kFrom; ++i) {
      column[i] = load(i * kFrom + j);
    }
    transform(column, result);
#pragma GCC unroll 6
    for (int i = 0; i < kTo; ++i) {
      halfway[i][j] = result[i];
    }
  }
#pragma GCC unroll 6
  for (int i = 0; i < kTo; ++i) {
    Vec result[kTo];
    transform(halfway[i], result);
#pragma GCC unroll 6
    for (int j = 0; j < kTo; ++j) {
      store(i * kTo + j, result[j]);
    }
  }
}

// These two do one vector of squares, from value `at` on.
template <int kCells>
HWY_NOINLINE HWY_FLATTEN void spread(const float* const* cells, int64_t at,
                                     float* points, int64_t plane) {
  transform_square<kCells, kSide>(
      [&](int cell) HWY_ATTR { return hn::LoadU(kFloats, cells[cell] + at); },
      [&](int point, Vec value)
          HWY_ATTR { hn::StoreU(value, kFloats, points + point * plane); });
}

template <int kCells>
HWY_NOINLINE HWY_FLATTEN void collect(const float* points, int64_t plane,
                                      float* const* cells, int64_t at) {
  transform_square<kSide, kCells>(
      [&](int point)
          HWY_ATTR { return hn::LoadU(kFloats, points + point * plane); },
      [&](int cell, Vec value)
          HWY_ATTR { hn::StoreU(value, kFloats, cells[cell] + at); });
}

// A padded copy of the cells, for when less than a vector of values is left.
struct LastCells {
  LastCells() {
    for (int64_t cell = 0; cell < kPoints3x3; ++cell) {
      pointers[cell] = values[cell];
    }
  }

  float values[kPoints3x3][kLanes];
  float* pointers[kPoints3x3];
};

void spread_all(Square square, const float* const* cells, int64_t count,
                float* points, int64_t plane) {
  const auto one = square == Square::kInputs    ? spread<6>
                   : square == Square::kOutputs ? spread<4>
                                                : spread<3>;
  int64_t at = 0;
  for (; at + kLanes <= count; at += kLanes) {
    one(cells, at, points + at, plane);
  }
  if (at < count) {
    LastCells last;
    for (int64_t cell = 0; cell < side_of(square) * side_of(square); ++cell) {
      hn::StoreU(hn::LoadN(kFloats, cells[cell] + at, count - at), kFloats,
                 last.pointers[cell]);
    }
    one(last.pointers, 0, points + at, plane);
  }
}

void collect_all(Square square, const float* points, int64_t plane,
                 int64_t count, float* const* cells) {
  const auto one = square == Square::kOutputs ? collect<4> : collect<3>;
  int64_t at = 0;
  for (; at + kLanes <= count; at += kLanes) {
    one(points + at, plane, cells, at);
  }
  if (at < count) {
    LastCells last;
    one(points + at, plane, last.pointers, 0);
    for (int64_t cell = 0; cell < side_of(square) * side_of(square); ++cell) {
      hn::StoreN(hn::LoadU(kFloats, last.pointers[cell]), kFloats,
                 cells[cell] + at, count - at);
    }
  }
}

// Computes all rows for `kVectors` vectors of columns from `at` on. A
// `kVectors` of 0 means the final partial vector.
template <int kDepth, int kVectors>
HWY_INLINE void mix_columns(const Mixture& m, int64_t at) {
  constexpr int kCount = std::max(kVectors, 1);
  const auto load = [&](const float* from) HWY_ATTR {
    return kVectors > 0 ? hn::LoadU(kFloats, from)
                        : hn::LoadN(kFloats, from, m.columns - at);
  };
  Vec from[kDepth][kCount];
#pragma GCC unroll 16
  for (int i = 0; i < kDepth * kCount; ++i) {
    from[i / kCount][i % kCount] =
        load(m.from + i / kCount * m.from_stride + at + i % kCount * kLanes);
  }
  for (int64_t row = 0; row < m.rows; ++row) {
    const float* weights = m.weights.data + row * m.weights.row_stride;
    float* to = m.to + row * m.to_stride + at;
    Vec sums[kCount];
#pragma GCC unroll 4
    for (int v = 0; v < kCount; ++v) {
      sums[v] = m.accumulate ? load(to + v * kLanes) : hn::Zero(kFloats);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kDepth * kCount; ++i) {
      const int k = i / kCount;
      const int v = i % kCount;
      sums[v] =
          hn::MulAdd(hn::Set(kFloats, weights[k * m.weights.column_stride]),
                     from[k][v], sums[v]);
    }
#pragma GCC unroll 4
    for (int v = 0; v < kCount; ++v) {
      kVectors > 0 ? hn::StoreU(sums[v], kFloats, to + v * kLanes)
                   : hn::StoreN(sums[v], kFloats, to, m.columns - at);
    }
  }
}

// By value, so that the compiler knows that no store changes it.
template <int kDepth>
void mix_at_depth(Mixture m) {  // NOLINT(performance-unnecessary-value-param)
  // As many vectors of columns at once as the registers can hold.
  constexpr int kVectors = (kDepth <= 4 ? 4 : 2) / (kLanes == 16 ? 1 : 2);
  int64_t at = 0;
  for (; at + kVectors * kLanes <= m.columns; at += kVectors * kLanes) {
    mix_columns<kDepth, kVectors>(m, at);
  }
  for (; at + kLanes <= m.columns; at += kLanes) {
    mix_columns<kDepth, 1>(m, at);
  }
  if (at < m.columns) {
    mix_columns<kDepth, 0>(m, at);
  }
}

template <int... kIndex>
constexpr auto by_depth(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array{mix_at_depth<kIndex + 1>...};
}

void mix_rows(const Mixture& m) {
  static constexpr auto kByDepth =
      by_depth(std::make_integer_sequence<int, kMaxMixed>());
  if (m.columns > 0) {
    kByDepth[m.depth - 1](m);
  }
}

}  // namespace
}  // namespace tandem::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem::internal::cpu {

HWY_EXPORT(spread_all);
HWY_EXPORT(collect_all);

void to_points(Square square, const float* const* cells, int64_t count,
               float* points, int64_t plane) {
  HWY_DYNAMIC_DISPATCH(spread_all)(square, cells, count, points, plane);
}

void from_points(Square square, const float* points, int64_t plane,
                 int64_t count, float* const* cells) {
  HWY_DYNAMIC_DISPATCH(collect_all)(square, points, plane, count, cells);
}

HWY_EXPORT(mix_rows);

void mix(const Mixture& mixture) { HWY_DYNAMIC_DISPATCH(mix_rows)(mixture); }

}  // namespace tandem::internal::cpu
#endif
