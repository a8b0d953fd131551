#include <algorithm>
#include <optional>
#include <utility>

#include "compiler/passes/tuning/stages.h"
#include "compiler/passes/tuning/tuning.h"

namespace tandem::internal::compiler {
namespace {

// The most kernels that wait at once, and so the most stages of a launch.
constexpr size_t kMaxWaiting = 128;
// Delaying a kernel delays its frees. One that frees over this many bytes more
// than it writes is never delayed past a task that cannot wait.
constexpr int64_t kNegligibleDelayedBytes = 4096;

class Batcher {
 public:
  Batcher(Schedule& schedule, LimitsOf limits)
      : schedule_(schedule),
        limits_(limits),
        deadlines_(schedule.tasks.size()),
        freed_(schedule.tasks.size()),
        batch_of_(schedule.values.size(), kNone),
        survives_(surviving_storages(schedule.values, schedule.outputs)),
        regrouper_(schedule) {
    count_freed_bytes();
    const std::vector<std::vector<int>> followers = find_followers(schedule);
    const int count = static_cast<int>(schedule.tasks.size());
    for (int i = count - 1, next_other = count; i >= 0; --i) {
      if (!may_wait(i)) {
        deadlines_[i] = next_other = i;
        continue;
      }
      const int64_t written = bytes_written(schedule.tasks[i], schedule.values);
      deadlines_[i] =
          freed_[i] - written > kNegligibleDelayedBytes ? next_other : count;
      for (int follower : followers[i]) {
        deadlines_[i] = std::min(deadlines_[i], deadlines_[follower]);
      }
    }
  }

  std::vector<Task> run() && {
    const int count = static_cast<int>(schedule_.tasks.size());
    for (int i = 0; i < count; ++i) {
      if (deadlines_[i] == i) {
        launch_due(i);
        regrouper_.keep(i);
        continue;
      }
      const Device device = device_of(schedule_.tasks[i], schedule_.values);
      if (std::exchange(device_, device) != device ||
          waiting_.size() == kMaxWaiting ||
          held_ + freed_[i] > limits_(device).max_held_bytes) {
        launch_due(count);
      }
      waiting_.push_back(i);
      held_ += freed_[i];
    }
    launch_due(count);
    return std::move(regrouper_).finish();
  }

 private:
  // Skips the plan's inputs: most are parameters or state, which are not freed.
  void count_freed_bytes() {
    std::vector<bool> needed(schedule_.values.size());
    for (int value : schedule_.outputs) {
      needed[value] = true;
    }
    for (size_t i = schedule_.tasks.size(); i-- > 0;) {
      for (int value : values_read(schedule_.tasks[i])) {
        if (!needed[value] && !schedule_.values[value].is_input) {
          freed_[i] += schedule_.values[value].bytes();
        }
        needed[value] = true;
      }
    }
  }

  // Whether the task is pointwise, and rewrites a tensor from before the plan,
  // as an optimizer does.
  bool is_update(const Task& task) const {
    const auto is_rewritten = [&](const Task::Output& output) {
      const int storage = schedule_.values[output.ref.value].storage;
      return survives_[storage] && schedule_.values[storage].is_input;
    };
    return task.kernel &&
           std::ranges::count(task.kernel->outputs, Op::kCopy,
                              &Kernel::Output::op) ==
               std::ssize(task.outputs) &&
           std::ranges::any_of(task.outputs, is_rewritten);
  }

  // A waiting kernel that reads part of a large value would keep that alive, or
  // make a write to another part copy it.
  bool may_wait(int index) const {
    const Task& task = schedule_.tasks[index];
    const DeviceLimits& limits = limits_(device_of(task, schedule_.values));
    if (!can_be_stage(task)) {
      return false;
    }
    if (limits.batches_updates && is_update(task)) {
      return true;
    }
    return is_small(task, limits) &&
           std::ranges::all_of(task.inputs, [&](const ValueRef& input) {
             return !input.is_array() ||
                    schedule_.values[input.value].bytes() <=
                        limits.max_small_input_bytes;
           });
  }

  void launch_due(int deadline) {
    std::vector<int> batch;
    for (int index : waiting_) {
      if (deadlines_[index] > deadline) {
        continue;
      }
      // A stage cannot read part of what another writes.
      const Task& task = schedule_.tasks[index];
      if (!batch.empty() &&
          std::ranges::any_of(task.inputs, [&](const ValueRef& input) {
            return input.is_array() && !input.is_whole() &&
                   batch_of_[input.value] == batch[0];
          })) {
        regrouper_.join(std::exchange(batch, {}));
      }
      batch.push_back(index);
      for (const Task::Output& output : task.outputs) {
        batch_of_[output.ref.value] = batch[0];
      }
      held_ -= freed_[index];
    }
    regrouper_.join(batch);
    std::erase_if(waiting_,
                  [&](int index) { return deadlines_[index] <= deadline; });
  }

  const Schedule& schedule_;
  LimitsOf limits_;
  // For each task, the task that it must come before, or else the number of
  // tasks. A task that may not wait is its own deadline.
  std::vector<int> deadlines_;
  std::vector<int64_t> freed_;  // By task: the bytes that die when it runs.
  std::vector<int> batch_of_;   // For each value: its batch's first task.
  std::vector<bool> survives_;  // For each storage.
  Regrouper regrouper_;
  std::vector<int> waiting_;
  std::optional<Device> device_;  // Of the waiting kernels.
  int64_t held_ = 0;              // The bytes that they keep alive.
};

}  // namespace

Schedule batch_small_kernels(Schedule schedule, LimitsOf limits) {
  schedule.tasks = Batcher(schedule, limits).run();
  return schedule;
}

}  // namespace tandem::internal::compiler
