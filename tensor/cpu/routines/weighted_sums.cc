// Highway compiles this file once for each instruction set.
#include "tensor/cpu/routines/weighted_sums.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/routines/weighted_sums.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::internal::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Writes from element `at` on, for as long as kVectors vectors fit.
template <int kVectors, class D>
HWY_INLINE int64_t write_vectors(D d, std::span<const WeightedTerm> terms,
                                 const float* from, int64_t at, int64_t length,
                                 float* to) {
  constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(D()));
  for (; at + kVectors * kLanes <= length; at += kVectors * kLanes) {
    hn::Vec<D> sums[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      sums[v] = hn::Set(d, -0.0F);  // -0 + x is x, even for x = -0.
    }
    for (const auto& [offset, weight] : terms) {
      const float* first = from + offset + at;
      const auto factor = hn::Set(d, weight);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        sums[v] = hn::MulAdd(factor, hn::LoadU(d, first + v * kLanes), sums[v]);
      }
    }
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      hn::StoreU(sums[v], d, to + at + v * kLanes);
    }
  }
  return at;
}

void write_all(std::span<const WeightedSum> sums, const WeightedTerm* all_terms,
               const float* from, float fill, float* to) {
  const hn::ScalableTag<float> wide;
  for (const auto& [length, first_term, count] : sums) {
    const std::span terms(all_terms + first_term, count);
    if (terms.empty()) {
      std::fill_n(to, length, fill);
    } else {
      int64_t at = 0;
      if (length >= 4) {
        at = write_vectors<4>(wide, terms, from, at, length, to);
        at = write_vectors<1>(wide, terms, from, at, length, to);
        at = write_vectors<1>(hn::CappedTag<float, 4>(), terms, from, at,
                              length, to);
      }
      write_vectors<1>(hn::CappedTag<float, 1>(), terms, from, at, length, to);
    }
    to += length;
  }
}

}  // namespace
}  // namespace tandem::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem::internal::cpu {

HWY_EXPORT(write_all);

void write_sums(std::span<const WeightedSum> sums, const WeightedTerm* terms,
                const float* from, float fill, float* to) {
  HWY_DYNAMIC_DISPATCH(write_all)(sums, terms, from, fill, to);
}

}  // namespace tandem::internal::cpu
#endif
