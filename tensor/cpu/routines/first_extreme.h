// The vectorized search of a line of floats for its largest or smallest value.
#pragma once

#include <cstdint>

namespace tandem::internal::cpu {

// Shorter lines are searched faster by a plain loop.
inline constexpr int64_t kMinVectorLine = 32;

// The position of the first NaN, or else of the first best value. The line has
// at least kMinVectorLine values.
int64_t first_extreme(const float* line, int64_t size, bool smallest);

}  // namespace tandem::internal::cpu
