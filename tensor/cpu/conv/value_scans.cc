// Highway compiles this file once for each instruction set.
#include <algorithm>
#include <bit>
#include <cmath>

#include "tensor/cpu/conv/vector_loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/conv/value_scans.cc"
#include "hwy/foreach_target.h"
#include "tensor/cpu/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::internal::cpu::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<int32_t> kInts;

// Loads at most `left` values, and zeros the other lanes.
template <class Tag, class T>
HWY_INLINE hn::Vec<Tag> load(Tag tag, const T* from, int64_t left) {
  return left >= kLanes ? hn::LoadU(tag, from) : hn::LoadN(tag, from, left);
}

template <class Tag, class T>
HWY_INLINE void store(hn::Vec<Tag> value, Tag tag, T* to, int64_t left) {
  left >= kLanes ? hn::StoreU(value, tag, to)
                 : hn::StoreN(value, tag, to, left);
}

// As integers, magnitudes keep their order, and NaNs come after infinity.
void peaks_of(const float* rows, int64_t count, int64_t width, float* peaks) {
  constexpr auto kInfinity = std::bit_cast<int32_t>(INFINITY);
  for (int64_t row = 0; row < count; ++row, rows += width) {
    auto peak = hn::Zero(kInts);
    int64_t at = 0;
#pragma GCC unroll 4
    for (; at + kLanes <= width; at += kLanes) {
      peak = hn::Max(
          peak, hn::BitCast(kInts, hn::Abs(hn::LoadU(kFloats, rows + at))));
    }
    if (at < width) {
      const auto last = hn::LoadN(kFloats, rows + at, width - at);
      peak = hn::Max(peak, hn::BitCast(kInts, hn::Abs(last)));
    }
    peaks[row] =
        std::bit_cast<float>(std::min(hn::ReduceMax(kInts, peak), kInfinity));
  }
}

// Tallies kRows rows of one vector of columns, or of `left` if that is fewer.
template <int kRows>
HWY_INLINE void tally_vector(const float* rows, int64_t width, int64_t left,
                             float* squares, int32_t* nonzeros) {
  auto sum = load(kFloats, squares, left);
  auto count = hn::Add(load(kInts, nonzeros, left), hn::Set(kInts, kRows));
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) {
    const auto value = load(kFloats, rows + row * width, left);
    const auto is_zero =
        hn::RebindMask(kInts, hn::Eq(value, hn::Zero(kFloats)));
    sum = hn::MulAdd(value, value, sum);
    count = hn::Add(count, hn::VecFromMask(kInts, is_zero));  // True is -1.
  }
  store(sum, kFloats, squares, left);
  store(count, kInts, nonzeros, left);
}

template <int kRows>
HWY_INLINE void tally_rows(const float* rows, int64_t width, float* squares,
                           int32_t* nonzeros) {
  int64_t at = 0;
  for (; at + kLanes <= width; at += kLanes) {
    tally_vector<kRows>(rows + at, width, kLanes, squares + at, nonzeros + at);
  }
  if (at < width) {
    tally_vector<kRows>(rows + at, width, width - at, squares + at,
                        nonzeros + at);
  }
}

void tally(const float* rows, int64_t count, int64_t width, float* squares,
           int32_t* nonzeros) {
  constexpr int kRows = 4;
  int64_t row = 0;
  for (; row + kRows <= count; row += kRows) {
    tally_rows<kRows>(rows + row * width, width, squares, nonzeros);
  }
  for (; row < count; ++row) {
    tally_rows<1>(rows + row * width, width, squares, nonzeros);
  }
}

bool all_multiples(const float* values, int64_t count, float unit) {
  const auto scale = hn::Set(kFloats, 1 / unit);
  for (int64_t at = 0; at < count; at += kLanes) {
    const auto units = hn::Mul(load(kFloats, values + at, count - at), scale);
    if (!hn::AllTrue(kFloats, hn::Eq(units, hn::Round(units)))) {
      return false;
    }
  }
  return true;
}

int64_t first_faint(const float* values, const float* scales, float factor,
                    int64_t first, int64_t count) {
  for (int64_t at = first; at < count; at += kLanes) {
    const auto size = hn::Abs(load(kFloats, values + at, count - at));
    const auto limit = hn::Mul(load(kFloats, scales + at, count - at),
                               hn::Set(kFloats, factor));
    const int64_t lane = hn::FindFirstTrue(
        kFloats, hn::And(hn::Gt(size, hn::Zero(kFloats)), hn::Le(size, limit)));
    if (lane >= 0) {
      return at + lane;
    }
  }
  return count;
}

}  // namespace
}  // namespace tandem::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem::internal::cpu {

HWY_EXPORT(peaks_of);
HWY_EXPORT(tally);
HWY_EXPORT(all_multiples);
HWY_EXPORT(first_faint);

void find_peaks(const float* rows, int64_t count, int64_t width, float* peaks) {
  HWY_DYNAMIC_DISPATCH(peaks_of)(rows, count, width, peaks);
}

void tally_columns(const float* rows, int64_t count, int64_t width,
                   float* squares, int32_t* nonzeros) {
  HWY_DYNAMIC_DISPATCH(tally)(rows, count, width, squares, nonzeros);
}

bool are_multiples(const float* values, int64_t count, float unit) {
  return HWY_DYNAMIC_DISPATCH(all_multiples)(values, count, unit);
}

int64_t find_faint(const float* values, const float* scales, float factor,
                   int64_t first, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(first_faint)(values, scales, factor, first,
                                           count);
}

}  // namespace tandem::internal::cpu
#endif
