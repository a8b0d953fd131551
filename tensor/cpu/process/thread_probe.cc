#include "tensor/cpu/process/thread_probe.h"

#include <omp.h>

#include <algorithm>
#include <system_error>
#include <thread>
#include <vector>

#include "tensor/fail.h"

namespace tandem::internal::cpu {
namespace {

constinit thread_local int largest_team = 1;

}  // namespace

void probe_threads() {
  const int team = std::min(omp_get_max_threads(), omp_get_thread_limit());
  if (team <= largest_team || omp_in_parallel()) {
    return;
  }
  try {
    // Each keeps its stack until all have started, and are joined.
    std::vector<std::jthread> threads(team - largest_team);
    for (std::jthread& thread : threads) {
      thread = std::jthread([] {});
    }
  } catch (const std::system_error& error) {
    fail_as<OutOfMemoryError>(
        "out of memory or of threads: cannot start a team of ", team, ": ",
        error.what(), "; OMP_NUM_THREADS sets its size");
  }
  largest_team = team;
}

void forget_probed_threads() { largest_team = 1; }

}  // namespace tandem::internal::cpu
