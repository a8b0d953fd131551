// What the passes that move tasks must keep in order.
#pragma once

#include <vector>

#include "compiler/schedule.h"

namespace tandem::internal::compiler {

// The task's inputs and bases, each once.
std::vector<int> values_read(const Task& task);

int64_t bytes_written(const Task& task, const std::vector<Value>& values);

// For each task, those that must wait for it. A write waits for the earlier
// reads of its storage, so that it can still happen in place. No task that
// writes a surviving storage passes a check, nor does another check: so the
// same one fails, and leaves the same values.
std::vector<std::vector<int>> find_followers(const Schedule& schedule);

}  // namespace tandem::internal::compiler
