#include "compiler/passes/tuning/delay_routines.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "compiler/passes/tuning/row_access.h"
#include "compiler/passes/tuning/task_order.h"

namespace tandem::internal::compiler {
namespace {

// A routine holds its inputs while it waits, for at most this many tasks.
constexpr int kMaxDelay = 4;

}  // namespace

Schedule delay_routines(Schedule schedule) {
  const std::vector<std::vector<int>> followers = find_followers(schedule);
  const int count = static_cast<int>(schedule.tasks.size());
  // Task i stands at 2i + 1, which leaves a place before each.
  std::vector<int> places(count);
  for (int i = 0; i < count; ++i) {
    places[i] = 2 * i + 1;
    const Task& task = schedule.tasks[i];
    if (!task.is_routine() || followers[i].empty()) {
      continue;
    }
    const int first = std::ranges::min(followers[i]);
    const Task& next = schedule.tasks[first];
    if (first - i <= kMaxDelay && next.kernel &&
        gains_from_epilogue(task, schedule.values) &&
        std::ranges::count(next.inputs, task.outputs[0].ref) > 0) {
      places[i] = 2 * first;
    }
  }
  std::vector<int> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int i) { return places[i]; });
  schedule.tasks = in_order(std::move(schedule.tasks), order);
  return schedule;
}

}  // namespace tandem::internal::compiler
