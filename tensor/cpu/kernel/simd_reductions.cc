// Highway compiles this file once for each instruction set.
#include <algorithm>
#include <limits>

#include "tensor/cpu/kernel/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/kernel/simd_reductions.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::internal::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Doubles = hn::ScalableTag<double>;
using Floats = hn::Rebind<float, Doubles>;
using Vec = hn::Vec<Doubles>;

constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(Doubles()));

// Loads `count` values as doubles, and zeros the other lanes.
HWY_INLINE Vec widen(const float* values, int64_t count) {
  return hn::PromoteTo(Doubles(), count == kLanes
                                      ? hn::LoadU(Floats(), values)
                                      : hn::LoadN(Floats(), values, count));
}

HWY_INLINE Vec widen(const double* values, int64_t count) {
  return count == kLanes ? hn::LoadU(Doubles(), values)
                         : hn::LoadN(Doubles(), values, count);
}

// The square of a float is exact in double, so one FMA rounds as two ops would.
template <bool kSquares>
HWY_INLINE Vec add(Vec sum, Vec x) {
  return kSquares ? hn::MulAdd(x, x, sum) : hn::Add(sum, x);
}

// The sum of `count` vectors, `step` apart. Four running sums hide the latency
// of an addition.
template <class T, bool kSquares>
HWY_INLINE Vec total(const T* values, int64_t count, int64_t step,
                     int64_t lanes) {
  Vec a = hn::Zero(Doubles());
  Vec b = a;
  Vec c = a;
  Vec d = a;
  for (; count >= 4; count -= 4, values += 4 * step) {
    a = add<kSquares>(a, widen(values, lanes));
    b = add<kSquares>(b, widen(values + step, lanes));
    c = add<kSquares>(c, widen(values + 2 * step, lanes));
    d = add<kSquares>(d, widen(values + 3 * step, lanes));
  }
  for (; count > 0; --count, values += step) {
    a = add<kSquares>(a, widen(values, lanes));
  }
  return hn::Add(hn::Add(a, b), hn::Add(c, d));
}

// The sums of neighbouring lanes: those of `low`, and then those of `high`.
HWY_INLINE Vec add_pairs(Vec low, Vec high) {
  return hn::Add(hn::ConcatEven(Doubles(), high, low),
                 hn::ConcatOdd(Doubles(), high, low));
}

// Adds the lanes of each vector_of(row) to that row's sum. Adjacent sums share
// their shuffles. A row that is left over adds its lanes in the same order, so
// no sum depends on where a block ends.
template <class VectorOf>
HWY_INLINE void add_lanes(VectorOf vector_of, int64_t rows, double* sums,
                          int64_t stride) {
  int64_t row = 0;
  for (; stride == 1 && row + kLanes <= rows; row += kLanes) {
    Vec v[kLanes];
#pragma GCC unroll 8
    for (int64_t i = 0; i < kLanes; ++i) {
      v[i] = vector_of(row + i);
    }
#pragma GCC unroll 3
    for (int64_t left = kLanes / 2; left > 0; left /= 2) {
#pragma GCC unroll 4
      for (int64_t i = 0; i < left; ++i) {
        v[i] = add_pairs(v[2 * i], v[2 * i + 1]);
      }
    }
    hn::StoreU(hn::Add(hn::LoadU(Doubles(), sums + row), v[0]), Doubles(),
               sums + row);
  }
  for (; row < rows; ++row) {
    Vec v = vector_of(row);
    for (int64_t left = kLanes / 2; left > 0; left /= 2) {
      v = add_pairs(v, v);
    }
    sums[row * stride] += hn::GetLane(v);
  }
}

template <class T, bool kSquares = false>
void sum_rows(const T* values, int64_t rows, int64_t columns, double* sums,
              int64_t stride) {
  if (columns <= 2 * kLanes) {  // A short row needs no loop of its own.
    const auto vector_of = [&](int64_t row) HWY_ATTR {
      const T* first = values + row * columns;
      const Vec sum = add<kSquares>(hn::Zero(Doubles()),
                                    widen(first, std::min(columns, kLanes)));
      return columns > kLanes
                 ? add<kSquares>(sum, widen(first + kLanes, columns - kLanes))
                 : sum;
    };
    return add_lanes(vector_of, rows, sums, stride);
  }
  const int64_t rest = columns % kLanes;
  for (int64_t row = 0; row < rows; ++row, values += columns) {
    Vec sum = total<T, kSquares>(values, columns / kLanes, kLanes, kLanes);
    if (rest > 0) {
      sum = add<kSquares>(sum, widen(values + columns - rest, rest));
    }
    sums[row * stride] += hn::ReduceSum(Doubles(), sum);
  }
}

// Adds `kCount` vectors of each row to their sums, which stay in registers.
template <int kCount, bool kSquares, class T>
HWY_INLINE void add_strip(const T* values, int64_t rows, int64_t columns,
                          double* sums) {
  Vec totals[kCount];
#pragma GCC unroll 8
  for (int i = 0; i < kCount; ++i) {
    totals[i] = hn::LoadU(Doubles(), sums + i * kLanes);
  }
  for (; rows > 0; --rows, values += columns) {
#pragma GCC unroll 8
    for (int i = 0; i < kCount; ++i) {
      totals[i] = add<kSquares>(totals[i], widen(values + i * kLanes, kLanes));
    }
  }
#pragma GCC unroll 8
  for (int i = 0; i < kCount; ++i) {
    hn::StoreU(totals[i], Doubles(), sums + i * kLanes);
  }
}

template <class T, bool kSquares = false>
void sum_columns(const T* values, int64_t rows, int64_t columns, double* sums) {
  int64_t i = 0;
  for (; i + 8 * kLanes <= columns; i += 8 * kLanes) {
    add_strip<8, kSquares>(values + i, rows, columns, sums + i);
  }
  if (i + 4 * kLanes <= columns) {
    add_strip<4, kSquares>(values + i, rows, columns, sums + i);
    i += 4 * kLanes;
  }
  for (; i + kLanes <= columns; i += kLanes) {
    const Vec sum = total<T, kSquares>(values + i, rows, columns, kLanes);
    hn::StoreU(hn::Add(hn::LoadU(Doubles(), sums + i), sum), Doubles(),
               sums + i);
  }
  if (const int64_t rest = columns - i; rest > 0) {
    const Vec sum = total<T, kSquares>(values + i, rows, columns, rest);
    hn::StoreN(hn::Add(hn::LoadN(Doubles(), sums + i, rest), sum), Doubles(),
               sums + i, rest);
  }
}

void square_rows(const float* values, int64_t rows, int64_t columns,
                 double* sums, int64_t stride) {
  sum_rows<float, true>(values, rows, columns, sums, stride);
}

void square_columns(const float* values, int64_t rows, int64_t columns,
                    double* sums) {
  sum_columns<float, true>(values, rows, columns, sums);
}

// Maxima compare *ranks*: integers in the order of the floats, with -0 below 0
// and NaN above all. So no result depends on the order of the elements.
template <class T>
struct Maxima {
  using Values = hn::ScalableTag<T>;
  using Ranks = hn::RebindToSigned<Values>;
  using Rank = hn::Vec<Ranks>;

  static constexpr auto kRankLanes =
      static_cast<int64_t>(hn::MaxLanes(Ranks()));
  static constexpr auto kTop = hwy::LimitsMax<hn::TFromD<Ranks>>();

  // Reverses the order of the negative floats. It is its own inverse.
  static HWY_INLINE Rank flip(Rank bits) {
    return hn::Xor(bits,
                   hn::And(hn::BroadcastSignBit(bits), hn::Set(Ranks(), kTop)));
  }

  static HWY_INLINE hn::Vec<Values> float_of(Rank rank) {
    return hn::BitCast(Values(), flip(rank));
  }

  // Loads the ranks of `count` values, padded with the rank of -infinity.
  static HWY_INLINE Rank rank_of(const T* values, int64_t count = kRankLanes) {
    const auto least = hn::Set(Values(), -std::numeric_limits<T>::infinity());
    const auto x = count == kRankLanes
                       ? hn::LoadU(Values(), values)
                       : hn::LoadNOr(least, Values(), values, count);
    return hn::IfThenElse(hn::RebindMask(Ranks(), hn::IsNaN(x)),
                          hn::Set(Ranks(), kTop),
                          flip(hn::BitCast(Ranks(), x)));
  }

  static void of_rows(const T* values, int64_t rows, int64_t columns, T* maxima,
                      int64_t stride) {
    for (int64_t row = 0; row < rows; ++row, values += columns) {
      Rank a = rank_of(maxima + row * stride, 1);
      Rank b = a;
      int64_t i = 0;
      for (; i + 2 * kRankLanes <= columns; i += 2 * kRankLanes) {
        a = hn::Max(a, rank_of(values + i));
        b = hn::Max(b, rank_of(values + i + kRankLanes));
      }
      for (; i < columns; i += kRankLanes) {
        a = hn::Max(a, rank_of(values + i, std::min(kRankLanes, columns - i)));
      }
      maxima[row * stride] =
          hn::GetLane(float_of(hn::MaxOfLanes(Ranks(), hn::Max(a, b))));
    }
  }

  static HWY_INLINE hn::Vec<Values> max_strip(const T* values, int64_t rows,
                                              int64_t columns, const T* maxima,
                                              int64_t count) {
    Rank best = rank_of(maxima, count);
    for (; rows > 0; --rows, values += columns) {
      best = hn::Max(best, rank_of(values, count));
    }
    return float_of(best);
  }

  static void of_columns(const T* values, int64_t rows, int64_t columns,
                         T* maxima) {
    int64_t i = 0;
    for (; i + kRankLanes <= columns; i += kRankLanes) {
      hn::StoreU(max_strip(values + i, rows, columns, maxima + i, kRankLanes),
                 Values(), maxima + i);
    }
    if (const int64_t rest = columns - i; rest > 0) {
      hn::StoreN(max_strip(values + i, rows, columns, maxima + i, rest),
                 Values(), maxima + i, rest);
    }
  }
};

}  // namespace
}  // namespace tandem::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem::internal::cpu {

HWY_EXPORT(square_rows);
HWY_EXPORT(square_columns);

template <class T>
void simd_sum_rows(const T* values, int64_t rows, int64_t columns, double* sums,
                   int64_t stride) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(sum_rows<T>)(values, rows, columns, sums,
                                                 stride);
}
template void simd_sum_rows(const float*, int64_t, int64_t, double*, int64_t);
template void simd_sum_rows(const double*, int64_t, int64_t, double*, int64_t);

template <class T>
void simd_sum_columns(const T* values, int64_t rows, int64_t columns,
                      double* sums) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(sum_columns<T>)(values, rows, columns,
                                                    sums);
}
template void simd_sum_columns(const float*, int64_t, int64_t, double*);
template void simd_sum_columns(const double*, int64_t, int64_t, double*);

void simd_square_rows(const float* values, int64_t rows, int64_t columns,
                      double* sums, int64_t stride) {
  HWY_DYNAMIC_DISPATCH(square_rows)(values, rows, columns, sums, stride);
}

void simd_square_columns(const float* values, int64_t rows, int64_t columns,
                         double* sums) {
  HWY_DYNAMIC_DISPATCH(square_columns)(values, rows, columns, sums);
}

template <class T>
void simd_max_rows(const T* values, int64_t rows, int64_t columns, T* maxima,
                   int64_t stride) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(Maxima<T>::of_rows)(values, rows, columns,
                                                        maxima, stride);
}
template void simd_max_rows(const float*, int64_t, int64_t, float*, int64_t);
template void simd_max_rows(const double*, int64_t, int64_t, double*, int64_t);

template <class T>
void simd_max_columns(const T* values, int64_t rows, int64_t columns,
                      T* maxima) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(Maxima<T>::of_columns)(values, rows,
                                                           columns, maxima);
}
template void simd_max_columns(const float*, int64_t, int64_t, float*);
template void simd_max_columns(const double*, int64_t, int64_t, double*);

}  // namespace tandem::internal::cpu
#endif
