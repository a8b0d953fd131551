// For code that must know how many threads its parallel regions will get.
#pragma once

#include "absl/functional/function_ref.h"

namespace tandem::internal::cpu {

// OpenMP may give a region fewer threads than `omp_get_max_threads()`: under
// OMP_DYNAMIC or OMP_THREAD_LIMIT, or inside another region. During
// `work(threads)` both numbers are `threads`, the most that the caller's limits
// allow. The caller's settings are back afterwards.
void with_certain_team(absl::FunctionRef<void(int threads)> work);

}  // namespace tandem::internal::cpu
