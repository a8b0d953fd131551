#include "tensor/ir/resampling.h"

#include <algorithm>
#include <cstdlib>

namespace tandem::internal {
namespace {

int64_t copied_from(Resampling mode, const ResampledAxis& axis, int64_t index) {
  const int64_t last = axis.from - 1;
  const int64_t i = index - axis.before;
  switch (mode) {
    case Resampling::kReflect:
      return i <= last ? std::abs(i) : 2 * last - i;
    case Resampling::kReplicate:
      return std::clamp<int64_t>(i, 0, last);
    case Resampling::kCircular: {  // A circle is made of what cropping leaves.
      const int64_t first = std::max<int64_t>(-axis.before, 0);
      const int64_t kept = std::min(axis.from, axis.to - axis.before) - first;
      return first + (i - first + kept) % kept;
    }
    case Resampling::kNearest:
      // In float, as PyTorch's is: the rounding decides between neighbours.
      return std::min(static_cast<int64_t>(static_cast<float>(i) *
                                           static_cast<float>(axis.step)),
                      last);
    default:
      return i >= 0 && i <= last ? i : -1;
  }
}

}  // namespace

LineSources line_sources(Resampling mode, const ResampledAxis& axis) {
  const bool aligned = mode == Resampling::kLinearAligned;
  const int64_t last = axis.from - 1;
  LineSources sources;
  for (int64_t i = 0; i < axis.to; ++i) {
    if (mode != Resampling::kLinear && !aligned) {
      sources.lower.push_back(copied_from(mode, axis, i));
      continue;
    }
    const double place = aligned ? static_cast<double>(i * last) /
                                       std::max<int64_t>(axis.to - 1, 1)
                                 : std::max((i + 0.5) * axis.step - 0.5, 0.0);
    const int64_t lower = std::min(static_cast<int64_t>(place), last);
    sources.lower.push_back(lower);
    sources.upper.push_back(std::min(lower + 1, last));
    sources.weights.push_back(place - lower);
  }
  return sources;
}

}  // namespace tandem::internal
