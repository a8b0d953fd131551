// Makes sure of the threads that an OpenMP parallel region will get.
#pragma once

#include "absl/functional/function_ref.h"

namespace tandem::internal::cpu {

// OpenMP may give a region fewer threads than `omp_get_max_threads()`: under
// OMP_DYNAMIC or OMP_THREAD_LIMIT, or inside another region. During
// `work(threads)` both numbers are `threads`, the most that the caller's limits
// allow. The caller's settings are back afterwards.
void with_certain_team(absl::FunctionRef<void(int threads)> work);

// libgomp ends the process if it cannot start a thread, as when there is no
// memory for a stack. So this tries plain threads first, whose stacks the C
// library then keeps for libgomp's, and throws unless the next parallel region
// can have its team. Only a team larger than any before costs anything.
void probe_threads();

// To be called when this thread's pool has ended.
void forget_probed_threads();

// Tells when `exit` is about to destroy a library's statics. It destroys them
// newest first, so the destructor of a user's older object may run an op after
// they are gone.

// Puts the watch ahead of every static that exists now.
void move_exit_watch();

bool exit_reached_watch();

}  // namespace tandem::internal::cpu
