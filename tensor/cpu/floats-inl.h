// Names for whole vectors of floats. Highway includes this file once for each
// instruction set, which the unusual guard allows.
#if defined(TANDEM_FLOATS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TANDEM_FLOATS_INL_H
#undef TANDEM_FLOATS_INL_H
#else
#define TANDEM_FLOATS_INL_H
#endif

#include "hwy/highway.h"

namespace tandem::internal::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vec = hn::Vec<Floats>;

inline constexpr Floats kFloats;
inline constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(kFloats));

}  // namespace tandem::internal::cpu::HWY_NAMESPACE

#endif
