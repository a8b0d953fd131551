#include <algorithm>
#include <numeric>
#include <utility>

#include "compiler/passes/tuning/stages.h"
#include "compiler/passes/tuning/tuning.h"
#include "tensor/runtime/hash_map.h"

namespace tandem::internal::compiler {
namespace {

// Bounds memory, since a fused task holds all its inputs and outputs at once.
constexpr size_t kMaxStages = 16;

// How a task would touch its values if it ran a few rows at a time.
struct RowAccess {
  struct Touch {
    int value;
    // Whether each row has its own contiguous slice of the value, in order.
    bool by_rows;
  };

  int64_t rows;
  int64_t elements;  // The working set of all rows together.
  std::vector<Touch> reads, writes;
  int64_t weights = 0;  // Elements of a routine's operand that all rows share.
};

// A kernel's rows are the steps of its outermost loop. Each reduction must be
// within rows, or across all of them where the device can do that.
std::vector<RowAccess> kernel_accesses(const Task& task, const Kernel& kernel,
                                       const std::vector<Value>& values,
                                       const DeviceLimits& limits) {
  if (kernel.loops.empty()) {
    return {};
  }
  const auto touch = [&](const ValueRef& ref, const Shape& strides) {
    return RowAccess::Touch{
        ref.value, ref.is_whole() && keeps_rows_apart(kernel.loops, strides,
                                                      values[ref.value].size)};
  };
  RowAccess access{kernel.loops[0], numel(kernel.loops)};
  for_each_read(task, kernel, [&](const ValueRef& ref, int input) {
    access.reads.push_back(touch(ref, kernel.inputs[input].strides));
  });
  for (size_t i = 0; i < kernel.outputs.size(); ++i) {
    const auto& [op, result, strides] = kernel.outputs[i];
    access.writes.push_back(touch(task.outputs[i].ref, strides));
    const bool sums_rows = strides[0] == 0 && limits.reduces_across_rows;
    if (op != Op::kCopy && !sums_rows && !access.writes.back().by_rows) {
      return {};
    }
  }
  return {access};
}

RowAccess routine_access(const Task& task, const RowCut& cut,
                         const std::vector<Value>& values) {
  const auto touch = [&](const ValueRef& ref, int64_t step) {
    return RowAccess::Touch{
        ref.value, ref.is_whole() && cut.rows * step == values[ref.value].size};
  };
  return {cut.rows,
          cut.rows * std::ranges::max(cut.steps),
          {touch(task.inputs[0], cut.steps[0]),
           touch(task.inputs[1], cut.steps[1])},
          {touch(task.outputs[0].ref, cut.steps[2])},
          cut.sums()          ? numel(task.outputs[0].shape)
          : cut.steps[1] == 0 ? numel(task.routine.inputs[1].layout.shape)
                              : 0};
}

// A task's ways to run by rows, with the most rows first.
std::vector<RowAccess> row_accesses(const Task& task,
                                    const std::vector<Value>& values,
                                    const DeviceLimits& limits) {
  if (!can_be_stage(task)) {
    return {};
  }
  if (task.kernel) {
    return kernel_accesses(task, *task.kernel, values, limits);
  }
  std::vector<RowAccess> accesses;
  if (limits.row_cuts != nullptr) {
    for (const RowCut& cut : limits.row_cuts(task.routine)) {
      accesses.push_back(routine_access(task, cut, values));
    }
  }
  return accesses;
}

// Scans the tasks with at most one group open. A small kernel that cannot join
// the group moves before or after it; any other such task closes the group.
class RowFuser {
 public:
  RowFuser(Schedule& schedule, LimitsOf limits)
      : schedule_(schedule),
        limits_(limits),
        followers_(find_followers(schedule)),
        waits_for_group_(schedule.tasks.size(), kNone),
        waits_for_deferred_(schedule.tasks.size(), kNone),
        regrouper_(schedule) {}

  std::vector<Task> run() && {
    for (int i = 0; i < std::ssize(schedule_.tasks); ++i) {
      const bool small =
          is_small(schedule_.tasks[i], limits_for(schedule_.tasks[i]));
      if (!group_.stages.empty()) {
        const int first = group_.stages[0];
        if (waits_for_deferred_[i] != first && try_to_add(i)) {
          continue;
        }
        if (!small) {
          close();
        } else if (waits_for_group_[i] == first ||
                   waits_for_deferred_[i] == first) {
          group_.deferred.push_back(i);
          mark_followers(i, waits_for_deferred_);
          continue;
        }
      }
      if (small || !try_to_add(i)) {
        regrouper_.keep(i);
      }
    }
    close();
    return std::move(regrouper_).finish();
  }

 private:
  // How the group has touched a value.
  enum class Use : uint8_t { kReadByRows, kWrittenByRows, kWrittenOtherwise };

  struct Group {
    std::vector<int> stages;
    std::vector<int> deferred;  // Small kernels that must come after it.
    int64_t rows = 0;
    int64_t elements = 0;  // Of its largest stage.
    int64_t weights = 0;
    HashMap<int, Use> touched;
  };

  const DeviceLimits& limits_for(const Task& task) const {
    return limits_(device_of(task, schedule_.values));
  }

  // A stage must find some of its input in the cache, and need no other rows.
  bool continues_group(const Task& task, const RowAccess& access) const {
    bool gains = false;
    for (const auto& [value, by_rows] : access.reads) {
      const auto found = group_.touched.find(value);
      if (found == group_.touched.end()) {
        continue;
      }
      if (by_rows && found->second != Use::kWrittenOtherwise) {
        gains |= task.kernel || schedule_.values[value].size >=
                                    limits_for(task).min_routine_input;
      } else if (found->second != Use::kReadByRows) {
        return false;
      }
    }
    return gains;
  }

  bool may_add(const Task& task, const RowAccess& access) const {
    const DeviceLimits& limits = limits_for(task);
    const int64_t rows = std::gcd(group_.rows, access.rows);
    if (rows < limits.min_rows || group_.stages.size() == kMaxStages ||
        group_.weights + access.weights > limits.max_weight_elements ||
        std::max(group_.elements, access.elements) / rows >
            limits.max_row_elements) {
      return false;
    }
    if (!group_.stages.empty()) {
      return continues_group(task, access);
    }
    // A routine starts a group for the sake of the kernels that read its
    // result.
    const auto [result, by_rows] = access.writes[0];
    return task.kernel || (by_rows && schedule_.values[result].size >=
                                          limits.min_routine_result);
  }

  bool try_to_add(int index) {
    const Task& task = schedule_.tasks[index];
    for (const RowAccess& access :
         row_accesses(task, schedule_.values, limits_for(task))) {
      if (may_add(task, access)) {
        add(index, access);
        return true;
      }
    }
    return false;
  }

  void add(int index, const RowAccess& access) {
    group_.stages.push_back(index);
    group_.weights += access.weights;
    group_.rows = std::gcd(group_.rows, access.rows);
    group_.elements = std::max(group_.elements, access.elements);
    for (const auto& [value, by_rows] : access.reads) {
      if (by_rows) {
        group_.touched.try_emplace(value, Use::kReadByRows);
      }
    }
    for (const auto& [value, by_rows] : access.writes) {
      group_.touched[value] =
          by_rows ? Use::kWrittenByRows : Use::kWrittenOtherwise;
    }
    mark_followers(index, waits_for_group_);
  }

  void mark_followers(int task, std::vector<int>& marks) const {
    for (int follower : followers_[task]) {
      marks[follower] = group_.stages[0];
    }
  }

  void close() {
    // A routine takes its coarsest cut with a multiple of `group_.rows` rows.
    for (int index : group_.stages) {
      if (Task& stage = schedule_.tasks[index]; stage.is_routine()) {
        for (const RowCut& cut : limits_for(stage).row_cuts(stage.routine)) {
          stage.cut = cut.rows % group_.rows == 0 ? cut : stage.cut;
        }
      }
    }
    regrouper_.join(group_.stages, group_.rows);
    for (int task : group_.deferred) {
      regrouper_.keep(task);
    }
    group_ = {};
  }

  Schedule& schedule_;
  LimitsOf limits_;
  const std::vector<std::vector<int>> followers_;
  // For each task, the group that it waits for, named by its first stage:
  // either for one of the stages, or for a kernel that the group has deferred.
  std::vector<int> waits_for_group_;
  std::vector<int> waits_for_deferred_;
  Regrouper regrouper_;
  Group group_;
};

}  // namespace

Schedule fuse_rows(Schedule schedule, LimitsOf limits) {
  schedule.tasks = RowFuser(schedule, limits).run();
  return schedule;
}

}  // namespace tandem::internal::compiler
