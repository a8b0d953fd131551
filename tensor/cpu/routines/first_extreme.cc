// Highway compiles this file once for each instruction set.
#include "tensor/cpu/routines/first_extreme.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/routines/first_extreme.cc"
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
static_assert(2 * kLanes <= kMinVectorLine);
// The search notes only which chunk has the best value, and then reads that one
// again to find its place.
constexpr int64_t kChunk = 1024;

template <bool kSmallest>
HWY_INLINE Vec better(Vec a, Vec b) {
  return kSmallest ? hn::Min(a, b) : hn::Max(a, b);
}

// Something from `at` on must match. At the end of the line, this and the
// search step back to read whole vectors.
template <class Matches>
HWY_INLINE int64_t find(const float* line, int64_t at, int64_t size,
                        Matches matches) {
  for (;; at += kLanes) {
    at = std::min(at, size - kLanes);
    const intptr_t lane =
        hn::FindFirstTrue(kFloats, matches(hn::LoadU(kFloats, line + at)));
    if (lane >= 0 || at == size - kLanes) {
      return at + std::max<intptr_t>(lane, 0);
    }
  }
}

template <bool kSmallest>
HWY_INLINE int64_t search(const float* line, int64_t size) {
  float best = line[0];
  int64_t best_chunk = 0;
  for (int64_t chunk = 0; chunk < size; chunk += kChunk) {
    const int64_t end = std::min(chunk + kChunk, size);
    Vec lanes = hn::Set(kFloats, best);
    auto nan = hn::MaskFalse(kFloats);
    const auto take_two = [&](int64_t at) HWY_ATTR {
      const Vec a = hn::LoadU(kFloats, line + at);
      const Vec b = hn::LoadU(kFloats, line + at + kLanes);
      lanes = better<kSmallest>(lanes, better<kSmallest>(a, b));
      nan = hn::Or(nan, hn::IsEitherNaN(a, b));
    };
    int64_t at = chunk;
#pragma GCC unroll 2
    for (; at + 2 * kLanes <= end; at += 2 * kLanes) {
      take_two(at);
    }
    if (at < end) {
      take_two(end - 2 * kLanes);
    }
    if (!hn::AllFalse(kFloats, nan)) {
      return find(line, chunk, size,
                  [](Vec x) HWY_ATTR { return hn::IsNaN(x); });
    }
    const float found = kSmallest ? hn::ReduceMin(kFloats, lanes)
                                  : hn::ReduceMax(kFloats, lanes);
    if (found != best) {
      best = found;
      best_chunk = chunk;
    }
  }
  return find(line, best_chunk, size, [&](Vec x) HWY_ATTR {
    return hn::Eq(x, hn::Set(kFloats, best));
  });
}

HWY_FLATTEN int64_t search_line(const float* line, int64_t size,
                                bool smallest) {
  return smallest ? search<true>(line, size) : search<false>(line, size);
}

}  // namespace
}  // namespace HWY_NAMESPACE
}  // namespace tandem::internal::cpu
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem::internal::cpu {

HWY_EXPORT(search_line);

int64_t first_extreme(const float* line, int64_t size, bool smallest) {
  return HWY_DYNAMIC_DISPATCH(search_line)(line, size, smallest);
}

}  // namespace tandem::internal::cpu
#endif
