// A graph after fusion: its *tasks* in order, each of which launches a kernel,
// a group of kernels, or a routine.
#pragma once

#include <optional>
#include <vector>

#include "compiler/graph.h"
#include "tensor/ir/kernel.h"

namespace tandem::internal::compiler {

struct Task {
  struct Output {
    ValueRef ref;
    Shape shape;
    int base = kNone;
    // A value whose buffer it may write to, if nothing else holds that.
    int reuses = kNone;
  };

  bool is_routine() const { return !kernel && stages.empty(); }
  bool is_check() const {
    return is_routine() && info(routine.op).effect == Effect::kChecks;
  }

  std::optional<Kernel> kernel;
  OpSpec routine;       // If there is no kernel, and no stages.
  std::vector<Op> ops;  // What it stands for.

  std::vector<ValueRef> inputs;  // In the order of the executable's pointers.
  std::vector<Output> outputs;
  std::vector<int> releases;  // Values that nothing needs afterwards.

  // Kernels that share the launch, and their `KernelGroup::rows`. What only
  // they write and read is not among the task's own inputs and outputs.
  // Some may be routines, if `rows` is above 1.
  std::vector<Task> stages;
  int64_t rows = 1;
};

struct Schedule {
  std::vector<Value> values;
  std::vector<Task> tasks;
  std::vector<int> outputs;
  std::vector<int> unused;  // Inputs to release before the first task.
};

}  // namespace tandem::internal::compiler
