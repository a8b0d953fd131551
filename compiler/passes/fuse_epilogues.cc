#include "compiler/passes/fuse_epilogues.h"

#include <algorithm>
#include <numeric>
#include <span>
#include <utility>

#include "compiler/passes/stages.h"
#include "compiler/passes/task_order.h"
#include "tensor/ir/routine_rows.h"

namespace tandem::internal::compiler {
namespace {

// A smaller result stays in a cache anyway.
constexpr int64_t kMinElements = 1 << 16;
// Threads share whole rows, and a few rows must fit in a cache.
constexpr int64_t kMinRows = 16;
constexpr int64_t kMaxRowElements = 1 << 15;
// A routine waits for its epilogue, and so holds its inputs, for at most this
// many tasks. In a backward pass the weight's gradient often comes between.
constexpr int kMaxDelay = 4;

// Whether the stage needs no other rows of `value` than its own, and reduces
// either within rows or across all of them.
bool can_follow(const Task& stage, int value,
                const std::vector<Value>& values) {
  if (!stage.kernel || stage.kernel->loops.empty() ||
      !can_be_stage(stage, values)) {
    return false;
  }
  const Kernel& kernel = *stage.kernel;
  const auto by_rows = [&](const ValueRef& ref, const Shape& strides) {
    return ref.is_whole() &&
           keeps_rows_apart(kernel.loops, strides, values[ref.value].size);
  };
  bool possible = true;
  for_each_read(stage, kernel, [&](const ValueRef& ref, int input) {
    possible &=
        ref.value != value || by_rows(ref, kernel.inputs[input].strides);
  });
  for (size_t i = 0; i < kernel.outputs.size(); ++i) {
    const Kernel::Output& output = kernel.outputs[i];
    possible &= output.op == Op::kCopy || output.strides[0] == 0 ||
                by_rows(stage.outputs[i].ref, output.strides);
  }
  return possible;
}

// The rows that the two could go through together, or 0.
int64_t common_rows(const Task& routine, const Task& next,
                    const std::vector<Value>& values) {
  const int result = routine.outputs[0].ref.value;
  if (!values[result].device.is_cpu() || values[result].size < kMinElements ||
      std::ranges::count(next.inputs, result, &ValueRef::value) == 0 ||
      (!next.kernel && next.rows == 1)) {
    return 0;
  }
  int64_t rows = independent_rows(routine.routine);
  int64_t elements = 0;
  for (const Task& stage :
       next.kernel ? std::span(&next, 1) : std::span(next.stages)) {
    if (rows == 0 || !can_follow(stage, result, values)) {
      return 0;
    }
    const Shape& loops = stage.kernel.value().loops;
    rows = std::gcd(rows, next.kernel ? loops[0] : next.rows);
    elements = std::max(elements, numel(loops));
  }
  return rows >= kMinRows && elements / rows <= kMaxRowElements ? rows : 0;
}

Task join(Task routine, Task next, int64_t rows, bool stores_result) {
  Task joined{.ops = routine.ops,
              .inputs = routine.inputs,
              .outputs = next.outputs,
              .rows = rows};
  joined.ops.insert(joined.ops.end(), next.ops.begin(), next.ops.end());
  for (const ValueRef& input : next.inputs) {
    if (input != routine.outputs[0].ref) {
      joined.inputs.push_back(input);
    }
  }
  if (stores_result) {
    joined.outputs.insert(joined.outputs.begin(), routine.outputs[0]);
  }
  joined.stages.push_back(std::move(routine));
  if (next.kernel) {
    joined.stages.push_back(std::move(next));
  } else {
    std::ranges::move(next.stages, std::back_inserter(joined.stages));
  }
  return joined;
}

}  // namespace

Schedule fuse_epilogues(Schedule schedule) {
  const std::vector<std::vector<int>> followers = find_followers(schedule);
  const std::vector<bool> survives =
      surviving_storages(schedule.values, schedule.outputs);
  std::vector<int> readers(schedule.values.size());
  for (const Task& task : schedule.tasks) {
    for (int value : values_read(task)) {
      ++readers[value];
    }
  }
  std::vector<Task> tasks;
  for (int i = 0; i < std::ssize(schedule.tasks); ++i) {
    Task& task = schedule.tasks[i];
    if (task.is_routine() && !followers[i].empty()) {
      const int first = std::ranges::min(followers[i]);
      Task& next = schedule.tasks[first];
      if (const int64_t rows = first - i <= kMaxDelay
                                   ? common_rows(task, next, schedule.values)
                                   : 0) {
        const int result = task.outputs[0].ref.value;
        next = join(
            std::move(task), std::move(next), rows,
            readers[result] > 1 || survives[schedule.values[result].storage]);
        continue;
      }
    }
    tasks.push_back(std::move(task));
  }
  schedule.tasks = std::move(tasks);
  return schedule;
}

}  // namespace tandem::internal::compiler
