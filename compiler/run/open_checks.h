// Lets a plan's checks of data share one wait for a GPU.
//
// The device makes each check and sets a flag, and the plan goes on. After the
// last, the host reads the flag. If it is set, the plan must leave what it
// would have, had it stopped at the check that failed. The graph is in SSA
// form, so that takes no copy: the plan holds on to the old values that it
// overwrites meanwhile, and puts them back.
#pragma once

#include <exception>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "compiler/record/pending_trace.h"
#include "compiler/schedule.h"
#include "tensor/runtime/backend.h"

namespace tandem::internal::compiler {

// Where a schedule waits, and what it holds on to until then.
struct CheckWindows {
  explicit CheckWindows(const Schedule& schedule);

  std::vector<bool> waits_after;  // For each task.
  std::vector<bool> is_held;      // For each value.
};

// The checks of one run that have been queued, and not yet waited for.
class OpenChecks {
 public:
  OpenChecks(const Schedule& schedule, const CheckWindows& windows,
             std::unique_ptr<CheckQueue> queue, Buffers& buffers)
      : schedule_(schedule),
        windows_(windows),
        queue_(std::move(queue)),
        buffers_(buffers) {}

  // Holds on to the old values that `task` is about to release.
  void before(const Task& task);

  // Queues the check that is task `index`, in place of running it.
  void add(size_t index, const Executable& check,
           std::span<void* const> operands);

  bool are_due_after(size_t index) const { return windows_.waits_after[index]; }

  // Waits. If a check has failed, it takes back the tasks from there up to
  // `index`, and returns the error.
  std::exception_ptr close(size_t index);

 private:
  struct Check {
    size_t index;
    const Executable* executable;
    std::vector<void*> operands;
    std::shared_ptr<Buffer> values;
  };

  const Schedule& schedule_;
  const CheckWindows& windows_;
  std::unique_ptr<CheckQueue> queue_;
  Buffers& buffers_;
  std::vector<Check> checks_;
  // A plan never writes over a buffer that something else holds.
  std::vector<std::pair<int, std::shared_ptr<Buffer>>> held_;
};

}  // namespace tandem::internal::compiler
