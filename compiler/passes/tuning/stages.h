// Makes one task of several, for `fuse_rows` and `batch_small_kernels`.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/schedule.h"
#include "tensor/runtime/device_limits.h"

namespace tandem::internal::compiler {

// Whether the task is one kernel or routine, and writes only whole values.
bool can_be_stage(const Task& task);

// Whether the task is a kernel that is small by these limits.
bool is_small(const Task& task, const DeviceLimits& limits);

// Builds a new list of tasks from a schedule's, which it moves out.
class Regrouper {
 public:
  explicit Regrouper(Schedule& schedule);

  void keep(int task);  // Appends that task as it is.

  // Appends one task for all of `tasks`. A value that only they read becomes a
  // temporary, unless its storage outlives the plan. They must read all that
  // they write whole.
  void join(const std::vector<int>& tasks, int64_t rows = 1);

  std::vector<Task> finish() && { return std::move(tasks_); }

 private:
  Schedule& schedule_;
  std::vector<bool> survives_;  // For each storage.
  std::vector<int> readers_;    // For each value, how many tasks read it.
  std::vector<Task> tasks_;
};

// What a back end runs for a task with stages.
KernelGroup kernel_group(const Task& task, const std::vector<Value>& values);

}  // namespace tandem::internal::compiler
