// Makes one task of several, for `fuse_rows` and `batch_small_kernels`.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/schedule.h"
#include "tensor/ir/kernel_group.h"

namespace tandem::internal::compiler {

Device device_of(const Task& task, const std::vector<Value>& values);

// Whether the task writes whole values. On a GPU it must also be a kernel.
bool can_be_stage(const Task& task, const std::vector<Value>& values);

// Whether its kernel is too small to be worth a second thread.
bool is_small(const Task& task);

// Calls visit(ref, the number of its input) for each of a kernel's reads.
template <class Visit>
void for_each_read(const Task& task, const Kernel& kernel, Visit visit) {
  auto ref = task.inputs.begin();
  for (int i = 0; i < std::ssize(kernel.inputs); ++i) {
    if (kernel.inputs[i].source != Kernel::Source::kIndex) {
      visit(*ref++, i);
    }
  }
}

// Builds a new list of tasks from a schedule's, which it moves out.
class Regrouper {
 public:
  explicit Regrouper(Schedule& schedule);

  void keep(int task);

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
