// Keeps the library usable in the child of a process whose other threads, such
// as a loader's, are running ops.
#pragma once

#include <mutex>

namespace tandem::internal {

// Makes `fork` wait for `mutex`, so that no child finds it locked by a thread
// that the child does not have. The mutex must last as long as the process, and
// whoever holds it may not wait for another of these.
void hold_during_fork(std::mutex& mutex);

}  // namespace tandem::internal
