// Highway compiles this file once for each instruction set.
#include "benchmarks/peaks.h"

#include <omp.h>

#include <algorithm>
#include <cstdint>
#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "benchmarks/peaks.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::benchmarks {
namespace HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> kFloats;

// Returns how many operations it did. Twelve chains hide their latency.
double multiply_and_add(volatile float* seed) {
  constexpr int kChains = 12;
  constexpr int kRounds = 200'000;
  const auto factor = hn::Set(kFloats, *seed);
  hn::Vec<decltype(kFloats)> sums[kChains];
  for (auto& sum : sums) {
    sum = hn::Set(kFloats, *seed);
  }
  for (int round = 0; round < kRounds; ++round) {
#pragma GCC unroll 12
    for (auto& sum : sums) {
      sum = hn::MulAdd(sum, factor, factor);
    }
  }
#pragma GCC unroll 12
  for (auto& sum : sums) {
    *seed = hn::GetLane(sum);
  }
  return 2.0 * kChains * kRounds * hn::Lanes(kFloats);
}

void add(const float* from, float* to, size_t count) {
  for (size_t i = 0; i < count; i += hn::Lanes(kFloats)) {
    hn::StoreU(
        hn::Add(hn::LoadU(kFloats, from + i), hn::LoadU(kFloats, to + i)),
        kFloats, to + i);
  }
}

}  // namespace
}  // namespace HWY_NAMESPACE
}  // namespace tandem::benchmarks
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem::benchmarks {
namespace {

HWY_EXPORT(multiply_and_add);
HWY_EXPORT(add);

// `work(i)` does piece i of 64, and returns how much that was.
template <class Work>
double best_rate(Work work) {
  double best = 0;
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double start = omp_get_wtime();
    double done = 0;
#pragma omp parallel for reduction(+ : done)
    for (int i = 0; i < 64; ++i) {
      done += work(i);
    }
    best = std::max(best, done / (omp_get_wtime() - start));
  }
  return best;
}

}  // namespace

double peak_flops() {
  return best_rate([](int) {
    volatile float seed = 0.5;
    return HWY_DYNAMIC_DISPATCH(multiply_and_add)(&seed);
  });
}

double peak_bandwidth() {
  constexpr size_t kPiece = 1 << 18;
  std::vector<float> from(64 * kPiece, 1), to(64 * kPiece, 1);
  return best_rate([&](int i) {
    HWY_DYNAMIC_DISPATCH(add)(&from[i * kPiece], &to[i * kPiece], kPiece);
    return 3.0 * kPiece * sizeof(float);
  });
}

}  // namespace tandem::benchmarks
#endif
