// Guarantees how many threads an OpenMP parallel region will get.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"

namespace tandem::internal::cpu {

// OpenMP may give a region fewer threads than `omp_get_max_threads()`: under
// OMP_DYNAMIC or OMP_THREAD_LIMIT, or inside another region. During
// `work(threads)` both numbers are `threads`, the most that the caller's limits
// allow. The caller's settings are back afterwards.
void with_certain_team(absl::FunctionRef<void(int threads)> work);

// Throws unless the next parallel region can start all its threads. libgomp
// would end the process instead, as when there is no memory for a stack. This
// starts plain threads first, whose stacks the C library then caches for
// libgomp's. It costs nothing unless the team is larger than any before.
void probe_threads();

// To be called when this thread's pool has ended.
void forget_probed_threads();

// The *exit watch* detects that `exit` is about to destroy a library's statics.
// They are destroyed newest first, so the destructor of a user's older object
// may run an op after they are gone.

// Makes the watch fire before any static that exists now is destroyed.
void move_exit_watch();

bool exit_reached_watch();

// For measuring how work divides: while this is set, it runs the parts of this
// thread's parallel loops in place of the pool. They share `items` evenly.
using PartRunner = absl::FunctionRef<void(
    int parts, int64_t items, absl::FunctionRef<void(int part)> run)>;
inline constinit thread_local const PartRunner* part_runner = nullptr;

}  // namespace tandem::internal::cpu
