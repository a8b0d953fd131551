// Configures GCC's OpenMP runtime, libgomp, for a process that shares its
// machine or forks. Linking this file is enough.
#include <omp.h>
#include <pthread.h>

#include <cstdlib>

#include "tensor/cpu/process/team.h"

namespace tandem::internal::cpu {
namespace {

// An idle thread spins before it sleeps. libgomp's default of 300,000 spins
// holds a core for milliseconds, which can stall another process's whole team.
// 3,000 spins are enough to bridge the gap between two kernels.
constexpr char kSpinCountName[] = "GOMP_SPINCOUNT";
constexpr char kSpinCount[] = "3000";

constinit bool offered_spin_count = false;
constinit bool runtime_has_started = false;

void offer_spin_count() {
  if (runtime_has_started) {
    return;
  }
  for (const char* name :
       {kSpinCountName, "OMP_WAIT_POLICY", "OMP_WAIT_POLICY_ALL"}) {
    if (std::getenv(name) != nullptr) {
      return;
    }
  }
  offered_spin_count = setenv(kSpinCountName, kSpinCount, 0) == 0;
}

// A forked child has none of the pool's threads, and would wait for them for
// ever. So the pool ends before a fork, and each process restarts it on demand.
void end_pool() {
  omp_pause_resource(omp_pause_soft, omp_initial_device);
  forget_probed_threads();
}

// Runs after libgomp's constructors, because this code links against it, and
// after fork.cc's constructor, since threads that end may free tensors.
[[gnu::constructor(102)]] void finish_setup() {
  runtime_has_started = true;
  if (offered_spin_count) {
    unsetenv(kSpinCountName);  // Programs that this one starts never see it.
  }
  pthread_atfork(end_pool, nullptr, nullptr);
}

}  // namespace
}  // namespace tandem::internal::cpu

// libgomp takes its spin count only from the environment, in a constructor that
// runs before any of ours. But every shared library calls this hook, if it
// exists, before its constructors. It is meant for gprof, whose definition
// replaces this weak one in a program linked with -pg.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::weak]] void __gmon_start__() {
  tandem::internal::cpu::offer_spin_count();
}
