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

// The sum of `count` vectors, `step` apart. Four running sums hide the latency
// of an addition.
template <class T>
HWY_INLINE Vec total(const T* values, int64_t count, int64_t step,
                     int64_t lanes) {
  Vec a = hn::Zero(Doubles());
  Vec b = a;
  Vec c = a;
  Vec d = a;
  for (; count >= 4; count -= 4, values += 4 * step) {
    a = hn::Add(a, widen(values, lanes));
    b = hn::Add(b, widen(values + step, lanes));
    c = hn::Add(c, widen(values + 2 * step, lanes));
    d = hn::Add(d, widen(values + 3 * step, lanes));
  }
  for (; count > 0; --count, values += step) {
    a = hn::Add(a, widen(values, lanes));
  }
  return hn::Add(hn::Add(a, b), hn::Add(c, d));
}

template <class T>
void sum_rows(const T* values, int64_t rows, int64_t columns, double* sums,
              int64_t stride) {
  const int64_t rest = columns % kLanes;
  for (int64_t row = 0; row < rows; ++row, values += columns) {
    Vec sum = total(values, columns / kLanes, kLanes, kLanes);
    if (rest > 0) {
      sum = hn::Add(sum, widen(values + columns - rest, rest));
    }
    sums[row * stride] += hn::ReduceSum(Doubles(), sum);
  }
}

// Adds `kCount` vectors of each row to their sums, which stay in registers.
template <int kCount, class T>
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
      totals[i] = hn::Add(totals[i], widen(values + i * kLanes, kLanes));
    }
  }
#pragma GCC unroll 8
  for (int i = 0; i < kCount; ++i) {
    hn::StoreU(totals[i], Doubles(), sums + i * kLanes);
  }
}

template <class T>
void sum_columns(const T* values, int64_t rows, int64_t columns, double* sums) {
  int64_t i = 0;
  for (; i + 8 * kLanes <= columns; i += 8 * kLanes) {
    add_strip<8>(values + i, rows, columns, sums + i);
  }
  if (i + 4 * kLanes <= columns) {
    add_strip<4>(values + i, rows, columns, sums + i);
    i += 4 * kLanes;
  }
  for (; i + kLanes <= columns; i += kLanes) {
    const Vec sum = total(values + i, rows, columns, kLanes);
    hn::StoreU(hn::Add(hn::LoadU(Doubles(), sums + i), sum), Doubles(),
               sums + i);
  }
  if (const int64_t rest = columns - i; rest > 0) {
    const Vec sum = total(values + i, rows, columns, rest);
    hn::StoreN(hn::Add(hn::LoadN(Doubles(), sums + i, rest), sum), Doubles(),
               sums + i, rest);
  }
}

// Maxima compare *ranks*: integers in the order of the floats, with -0 below 0
// and NaN above all. So no result depends on the order of the elements.
using Singles = hn::ScalableTag<float>;
using Ranks = hn::RebindToSigned<Singles>;
using Rank = hn::Vec<Ranks>;

constexpr auto kRankLanes = static_cast<int64_t>(hn::MaxLanes(Ranks()));

// Reverses the order of the negative floats. It is its own inverse.
HWY_INLINE Rank flip(Rank bits) {
  return hn::Xor(
      bits, hn::And(hn::BroadcastSignBit(bits), hn::Set(Ranks(), INT32_MAX)));
}

HWY_INLINE hn::Vec<Singles> float_of(Rank rank) {
  return hn::BitCast(Singles(), flip(rank));
}

// Loads the ranks of `count` values, padded with the rank of -infinity.
HWY_INLINE Rank rank_of(const float* values, int64_t count = kRankLanes) {
  const auto least =
      hn::Set(Singles(), -std::numeric_limits<float>::infinity());
  const auto x = count == kRankLanes
                     ? hn::LoadU(Singles(), values)
                     : hn::LoadNOr(least, Singles(), values, count);
  return hn::IfThenElse(hn::RebindMask(Ranks(), hn::IsNaN(x)),
                        hn::Set(Ranks(), INT32_MAX),
                        flip(hn::BitCast(Ranks(), x)));
}

void max_rows(const float* values, int64_t rows, int64_t columns, float* maxima,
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

HWY_INLINE hn::Vec<Singles> max_strip(const float* values, int64_t rows,
                                      int64_t columns, const float* maxima,
                                      int64_t count) {
  Rank best = rank_of(maxima, count);
  for (; rows > 0; --rows, values += columns) {
    best = hn::Max(best, rank_of(values, count));
  }
  return float_of(best);
}

void max_columns(const float* values, int64_t rows, int64_t columns,
                 float* maxima) {
  int64_t i = 0;
  for (; i + kRankLanes <= columns; i += kRankLanes) {
    hn::StoreU(max_strip(values + i, rows, columns, maxima + i, kRankLanes),
               Singles(), maxima + i);
  }
  if (const int64_t rest = columns - i; rest > 0) {
    hn::StoreN(max_strip(values + i, rows, columns, maxima + i, rest),
               Singles(), maxima + i, rest);
  }
}

}  // namespace
}  // namespace tandem::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem::internal::cpu {

HWY_EXPORT(max_rows);
HWY_EXPORT(max_columns);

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

void simd_max_rows(const float* values, int64_t rows, int64_t columns,
                   float* maxima, int64_t stride) {
  HWY_DYNAMIC_DISPATCH(max_rows)(values, rows, columns, maxima, stride);
}

void simd_max_columns(const float* values, int64_t rows, int64_t columns,
                      float* maxima) {
  HWY_DYNAMIC_DISPATCH(max_columns)(values, rows, columns, maxima);
}

}  // namespace tandem::internal::cpu
#endif
