// Highway compiles this file once for each instruction set.
#include <algorithm>
#include <array>
#include <utility>

#include "tensor/cpu/conv/vector_loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/conv/mix_rows.cc"
#include "hwy/foreach_target.h"
#include "tensor/cpu/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::internal::cpu::HWY_NAMESPACE {
namespace {

// All the rows, for `kVectors` vectors from `at` on, or with 0 for the last
// values.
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
  // As many as leave room in the registers.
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

HWY_EXPORT(mix_rows);

void mix(const Mixture& mixture) { HWY_DYNAMIC_DISPATCH(mix_rows)(mixture); }

}  // namespace tandem::internal::cpu
#endif
