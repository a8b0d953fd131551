// Highway compiles this file once for each instruction set.
#include <algorithm>

#include "tensor/cpu/conv/vector_loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/conv/depthwise_rows.cc"
#include "hwy/foreach_target.h"
#include "tensor/cpu/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::internal::cpu::HWY_NAMESPACE {
namespace {

// This many pixels share each load of a weight.
constexpr int kGroup = 4;
constexpr int64_t kPixelsAhead = int64_t{2} * kGroup;

template <bool kWhole>
HWY_INLINE Vec load(const float* from, int64_t count) {
  return kWhole ? hn::LoadU(kFloats, from) : hn::LoadN(kFloats, from, count);
}

template <int kPixels, bool kWhole>
HWY_INLINE void sum_vector(const PixelRun& run, const float* sources,
                           const float* weights, float* pixels, int64_t count) {
  Vec sums[kPixels];
#pragma GCC unroll 4
  for (Vec& sum : sums) {
    sum = hn::Zero(kFloats);
  }
  for (const PixelRun::Tap& tap : run.taps) {
    const Vec weight = hn::LoadU(kFloats, weights + tap.weight);
    const float* source = sources + tap.source;
#pragma GCC unroll 4
    for (int i = 0; i < kPixels; ++i) {
      sums[i] = hn::MulAdd(load<kWhole>(source + i * run.source_step, count),
                           weight, sums[i]);
    }
  }
#pragma GCC unroll 4
  for (int i = 0; i < kPixels; ++i) {
    kWhole ? hn::StoreU(sums[i], kFloats, pixels + i * run.step)
           : hn::StoreN(sums[i], kFloats, pixels + i * run.step, count);
  }
}

template <int kPixels, bool kWhole>
HWY_INLINE void sum_vector(const PixelRun& run, const float* sources,
                           float* weights, const float* pixels, int64_t count) {
  Vec factors[kPixels];
#pragma GCC unroll 4
  for (int i = 0; i < kPixels; ++i) {
    factors[i] = load<kWhole>(pixels + i * run.step, count);
  }
  for (const PixelRun::Tap tap : run.taps) {
    Vec sum = hn::LoadU(kFloats, weights + tap.weight);
    const float* source = sources + tap.source;
#pragma GCC unroll 4
    for (int i = 0; i < kPixels; ++i) {
      sum = hn::MulAdd(load<kWhole>(source + i * run.source_step, count),
                       factors[i], sum);
    }
    hn::StoreU(sum, kFloats, weights + tap.weight);
  }
}

// Whichever of `weights` and `pixels` is not const is the result. Of the
// sources, only those at `newest` are not in the cache yet.
template <int kPixels, class Weight, class Pixel>
HWY_INLINE void sum_group(const PixelRun& run, const float* sources,
                          int64_t newest, Weight* weights, Pixel* pixels) {
  int64_t c = 0;
  for (; c + kLanes <= run.channels; c += kLanes) {
#pragma GCC unroll 4
    for (int64_t i = kPixelsAhead; i < kPixelsAhead + kPixels; ++i) {
      __builtin_prefetch(sources + newest + i * run.source_step + c);
      __builtin_prefetch(pixels + i * run.step + c);
    }
    sum_vector<kPixels, true>(run, sources + c, weights + c, pixels + c,
                              kLanes);
  }
  if (c < run.channels) {
    sum_vector<kPixels, false>(run, sources + c, weights + c, pixels + c,
                               run.channels - c);
  }
}

template <class Weight, class Pixel>
HWY_INLINE void sum_run(const PixelRun& given, const float* sources,
                        Weight* weights, Pixel* pixels) {
  const PixelRun run = given;  // A copy, which no store can alias.
  const int64_t newest = run.taps.empty() ? 0
                                          : std::max(run.taps.front().source,
                                                     run.taps.back().source);
  int64_t x = 0;
  for (; x + kGroup <= run.count; x += kGroup) {
    sum_group<kGroup>(run, sources + x * run.source_step, newest, weights,
                      pixels + x * run.step);
  }
  for (; x + 2 <= run.count; x += 2) {
    sum_group<2>(run, sources + x * run.source_step, newest, weights,
                 pixels + x * run.step);
  }
  if (x < run.count) {
    sum_group<1>(run, sources + x * run.source_step, newest, weights,
                 pixels + x * run.step);
  }
}

void over_taps(const PixelRun& run, const float* sources, const float* weights,
               float* pixels) {
  sum_run(run, sources, weights, pixels);
}

void over_pixels(const PixelRun& run, const float* sources, const float* pixels,
                 float* weights) {
  sum_run(run, sources, weights, pixels);
}

}  // namespace
}  // namespace tandem::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem::internal::cpu {

HWY_EXPORT(over_taps);
HWY_EXPORT(over_pixels);

void sum_taps(const PixelRun& run, const float* sources, const float* weights,
              float* pixels) {
  HWY_DYNAMIC_DISPATCH(over_taps)(run, sources, weights, pixels);
}

void sum_pixels(const PixelRun& run, const float* sources, const float* pixels,
                float* weights) {
  HWY_DYNAMIC_DISPATCH(over_pixels)(run, sources, pixels, weights);
}

}  // namespace tandem::internal::cpu
#endif
