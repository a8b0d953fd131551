#include "tensor/cpu/process/team.h"

#include <cxxabi.h>
#include <omp.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <system_error>
#include <thread>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "tensor/fail.h"

namespace tandem::internal::cpu {
namespace {

constinit thread_local int largest_team = 1;

// Runs `work` in a new one-thread region. Otherwise it would see the caller's
// thread number, and its barriers would wait for the caller's team.
void work_alone(absl::FunctionRef<void(int)> work) {
  std::exception_ptr failure;
#pragma omp parallel num_threads(1)
  {
    omp_set_num_threads(1);
    try {
      work(1);
    } catch (...) {
      failure = std::current_exception();
    }
  }
  if (failure) {
    std::rethrow_exception(failure);
  }
}

}  // namespace

void with_certain_team(absl::FunctionRef<void(int threads)> work) {
  // A nested team's size depends on what the other threads are doing.
  if (omp_in_parallel() || omp_get_max_active_levels() == 0) {
    return work_alone(work);
  }
  probe_threads();
  const int wanted = omp_get_max_threads();
  const absl::Cleanup restore = [wanted, dynamic = omp_get_dynamic()] {
    omp_set_num_threads(wanted);
    omp_set_dynamic(dynamic);
  };
  const int threads = std::min(wanted, omp_get_thread_limit());
  omp_set_num_threads(threads);
  omp_set_dynamic(0);
  work(threads);
}

void probe_threads() {
  const int team = std::min(omp_get_max_threads(), omp_get_thread_limit());
  if (team <= largest_team || omp_in_parallel()) {
    return;
  }
  try {
    // No thread is joined until all have started, so all stacks exist at once.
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

namespace {

constinit std::atomic<bool> reached = false;
constinit thread_local bool moving = false;

void notice(void* /*argument*/) {
  if (!moving) {
    reached = true;
  }
}

}  // namespace

// Like `atexit`, but the handler has its own DSO handle, so `__cxa_finalize`
// can remove it. Repeated calls thus do not lengthen the list of exit handlers.
void move_exit_watch() {
  void* const owner = &reached;
  moving = true;
  abi::__cxa_finalize(owner);
  moving = false;
  abi::__cxa_atexit(notice, nullptr, owner);
}

bool exit_reached_watch() { return reached; }

}  // namespace tandem::internal::cpu
