#include "compiler/passes/fuse_rows.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "compiler/passes/stages.h"
#include "compiler/passes/task_order.h"
#include "tensor/runtime/hash_map.h"

namespace tandem::internal::compiler {
namespace {

// Threads share whole rows, so there must be enough to share evenly.
constexpr int64_t kMinRows = 16;
// A few longer rows would not fit in the second-level cache.
constexpr int64_t kMaxRowElements = 1 << 16;
// A task holds all its inputs and outputs at once.
constexpr size_t kMaxStages = 16;

// Scans the tasks with at most one group open. A small kernel that cannot join
// it steps aside, and any other task closes it.
class RowFuser {
 public:
  explicit RowFuser(Schedule& schedule)
      : schedule_(schedule),
        followers_(find_followers(schedule)),
        waits_for_group_(schedule.tasks.size(), kNone),
        waits_for_deferred_(schedule.tasks.size(), kNone),
        regrouper_(schedule) {}

  std::vector<Task> run() && {
    for (int i = 0; i < std::ssize(schedule_.tasks); ++i) {
      if (!group_.stages.empty()) {
        const int first = group_.stages[0];
        if (waits_for_deferred_[i] != first && try_to_add(i)) {
          continue;
        }
        if (!is_small(schedule_.tasks[i])) {
          close();
        } else if (waits_for_group_[i] == first ||
                   waits_for_deferred_[i] == first) {
          group_.deferred.push_back(i);
          mark_followers(i, waits_for_deferred_);
          continue;
        }
      }
      if (is_small(schedule_.tasks[i]) || !try_to_add(i)) {
        regrouper_.keep(i);
      }
    }
    close();
    return std::move(regrouper_).finish();
  }

 private:
  // How the group has touched a value.
  enum class Touch : uint8_t { kReadByRows, kWrittenByRows, kWrittenOtherwise };

  struct Group {
    std::vector<int> stages;
    std::vector<int> deferred;  // Small kernels that must come after it.
    int64_t rows = 0;
    int64_t elements = 0;  // Of its largest stage.
    HashMap<int, Touch> touched;
  };

  bool by_rows(const Kernel& kernel, const Shape& strides,
               const ValueRef& ref) const {
    return ref.is_whole() && keeps_rows_apart(kernel.loops, strides,
                                              schedule_.values[ref.value].size);
  }

  // A stage must find some of its input in the cache, and need no other rows.
  bool continues_group(const Task& task, const Kernel& kernel) const {
    bool gains = false;
    bool possible = true;
    for_each_read(task, kernel, [&](const ValueRef& ref, int input) {
      const auto found = group_.touched.find(ref.value);
      if (found == group_.touched.end()) {
        return;
      }
      if (found->second != Touch::kWrittenOtherwise &&
          by_rows(kernel, kernel.inputs[input].strides, ref)) {
        gains = true;
      } else if (found->second != Touch::kReadByRows) {
        possible = false;
      }
    });
    return gains && possible;
  }

  bool reduces_within_or_across_rows(const Task& task,
                                     const Kernel& kernel) const {
    for (size_t i = 0; i < kernel.outputs.size(); ++i) {
      const Kernel::Output& output = kernel.outputs[i];
      if (output.op != Op::kCopy && output.strides[0] != 0 &&
          !by_rows(kernel, output.strides, task.outputs[i].ref)) {
        return false;
      }
    }
    return true;
  }

  bool try_to_add(int index) {
    const Task& task = schedule_.tasks[index];
    if (!task.kernel || task.kernel->loops.empty() ||
        !can_be_stage(task, schedule_.values)) {
      return false;
    }
    const Kernel& kernel = *task.kernel;
    const int64_t rows = std::gcd(group_.rows, kernel.loops[0]);
    const int64_t elements = std::max(group_.elements, numel(kernel.loops));
    if (rows < kMinRows || elements / rows > kMaxRowElements ||
        group_.stages.size() == kMaxStages ||
        !reduces_within_or_across_rows(task, kernel) ||
        !(group_.stages.empty() || continues_group(task, kernel))) {
      return false;
    }
    group_.stages.push_back(index);
    group_.rows = rows;
    group_.elements = elements;
    for_each_read(task, kernel, [&](const ValueRef& ref, int input) {
      if (by_rows(kernel, kernel.inputs[input].strides, ref)) {
        group_.touched.try_emplace(ref.value, Touch::kReadByRows);
      }
    });
    for (size_t i = 0; i < task.outputs.size(); ++i) {
      const ValueRef& ref = task.outputs[i].ref;
      group_.touched[ref.value] =
          by_rows(kernel, kernel.outputs[i].strides, ref)
              ? Touch::kWrittenByRows
              : Touch::kWrittenOtherwise;
    }
    mark_followers(index, waits_for_group_);
    return true;
  }

  void mark_followers(int task, std::vector<int>& marks) const {
    for (int follower : followers_[task]) {
      marks[follower] = group_.stages[0];
    }
  }

  void close() {
    regrouper_.join(group_.stages, group_.rows);
    for (int task : group_.deferred) {
      regrouper_.keep(task);
    }
    group_ = {};
  }

  const Schedule& schedule_;
  const std::vector<std::vector<int>> followers_;
  // For each task. A group is known by its first stage.
  std::vector<int> waits_for_group_;
  std::vector<int> waits_for_deferred_;
  Regrouper regrouper_;
  Group group_;
};

}  // namespace

Schedule fuse_rows(Schedule schedule) {
  schedule.tasks = RowFuser(schedule).run();
  return schedule;
}

}  // namespace tandem::internal::compiler
