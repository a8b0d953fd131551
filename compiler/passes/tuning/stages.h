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

  // Appends one task whose stages are `tasks`. A value that only they read
  // becomes a temporary, unless its storage outlives the plan. No stage may
  // read just part of a value that another stage writes.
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

// The task's inputs and its outputs' `base` values, without duplicates.
std::vector<int> values_read(const Task& task);

int64_t bytes_written(const Task& task, const std::vector<Value>& values);

// For each task, those that must wait for it. A write waits for the earlier
// reads of its storage, so that it can still happen in place. Checks keep their
// order with each other and with writes to storages that outlive the plan, so
// the same check fails and leaves the same values.
std::vector<std::vector<int>> find_followers(const Schedule& schedule);

}  // namespace tandem::internal::compiler
