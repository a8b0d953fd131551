#include "compiler/passes/tuning/fuse_rows.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "compiler/passes/tuning/row_access.h"
#include "compiler/passes/tuning/stages.h"
#include "compiler/passes/tuning/task_order.h"
#include "tensor/ir/routine_rows.h"
#include "tensor/runtime/hash_map.h"

namespace tandem::internal::compiler {
namespace {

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
    int64_t weights = 0;
    HashMap<int, Touch> touched;
  };

  // A stage must find some of its input in the cache, and need no other rows.
  bool continues_group(const Task& task, const RowAccess& access) const {
    bool gains = false;
    for (const auto& [value, by_rows] : access.reads) {
      const auto found = group_.touched.find(value);
      if (found == group_.touched.end()) {
        continue;
      }
      if (by_rows && found->second != Touch::kWrittenOtherwise) {
        gains |=
            task.kernel || schedule_.values[value].size >= kMinUncachedElements;
      } else if (found->second != Touch::kReadByRows) {
        return false;
      }
    }
    return gains;
  }

  bool may_add(const Task& task, const RowAccess& access) const {
    const int64_t rows = std::gcd(group_.rows, access.rows);
    if (rows < kMinRows || group_.stages.size() == kMaxStages ||
        group_.weights + access.weights > kMaxWeightElements ||
        std::max(group_.elements, access.elements) / rows > kMaxRowElements) {
      return false;
    }
    return !group_.stages.empty()
               ? continues_group(task, access)
               : task.kernel || gains_from_epilogue(task, schedule_.values);
  }

  bool try_to_add(int index) {
    const Task& task = schedule_.tasks[index];
    for (const RowAccess& access : row_accesses(task, schedule_.values)) {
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
        group_.touched.try_emplace(value, Touch::kReadByRows);
      }
    }
    for (const auto& [value, by_rows] : access.writes) {
      group_.touched[value] =
          by_rows ? Touch::kWrittenByRows : Touch::kWrittenOtherwise;
    }
    mark_followers(index, waits_for_group_);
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
