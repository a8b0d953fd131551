// Runs code where a user's program may: under OpenMP's settings, or in a child.
#pragma once

#include <functional>
#include <ostream>

namespace tandem::test {

// Why a parallel region gets fewer threads than it asks for.
enum class Shortage {
  kNone,
  kDynamic,         // As OMP_DYNAMIC=true, which counts cores and their load.
  kLimit,           // As OMP_THREAD_LIMIT, of one thread fewer.
  kNoActiveLevels,  // As OMP_MAX_ACTIVE_LEVELS=0.
  kInsideRegion,    // The caller is the last thread of a region.
  kInsideNesting,   // The same, where regions may nest.
};

inline constexpr Shortage kShortages[] = {
    Shortage::kDynamic, Shortage::kLimit, Shortage::kNoActiveLevels,
    Shortage::kInsideRegion, Shortage::kInsideNesting};

struct Team {
  int threads;
  Shortage shortage = Shortage::kNone;
};

std::ostream& operator<<(std::ostream& out, const Team& team);

// Calls `work` once. It must not throw.
void run_with(const Team& team, const std::function<void()>& work);

// Calls `work` on each thread of a region.
void run_on_each(int threads, const std::function<void()>& work);

inline constexpr unsigned kSecondsForAHang = 120;

// Forks, and returns whether `check` returned true in the child.
bool passes_in_a_child(const std::function<bool()>& check);

}  // namespace tandem::test
