#include "tests/cpu/teams.h"

#include <omp.h>
#include <sys/wait.h>
#include <unistd.h>

namespace tandem::test {

std::ostream& operator<<(std::ostream& out, const Team& team) {
  constexpr const char* kReasons[] = {"",
                                      ", dynamic",
                                      ", limited",
                                      ", with no active levels",
                                      ", inside a region",
                                      ", inside a region that may nest"};
  return out << team.threads << " threads"
             << kReasons[static_cast<int>(team.shortage)];
}

void run_with(const Team& team, const std::function<void()>& work) {
  const int threads = omp_get_max_threads();
  const int dynamic = omp_get_dynamic();
  const int levels = omp_get_max_active_levels();
  omp_set_num_threads(team.threads);
  omp_set_dynamic(team.shortage == Shortage::kDynamic);
  omp_set_max_active_levels(team.shortage == Shortage::kNoActiveLevels  ? 0
                            : team.shortage == Shortage::kInsideNesting ? 2
                                                                        : 1);
  if (team.shortage == Shortage::kLimit) {
#pragma omp teams num_teams(1) thread_limit(team.threads - 1)
    work();
  } else if (team.shortage == Shortage::kInsideRegion ||
             team.shortage == Shortage::kInsideNesting) {
    run_on_each(2, [&] {
      if (omp_get_thread_num() == omp_get_num_threads() - 1) {
        work();
      }
    });
  } else {
    work();
  }
  omp_set_num_threads(threads);
  omp_set_dynamic(dynamic);
  omp_set_max_active_levels(levels);
}

void run_on_each(int threads, const std::function<void()>& work) {
#pragma omp parallel num_threads(threads)
  work();
}

bool passes_in_a_child(const std::function<bool()>& check) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(kSecondsForAHang);
    _exit(check() ? 0 : 1);
  }
  int status = 1;
  return waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace tandem::test
