// A graph after fusion: its *tasks* in order, each of which launches a kernel,
// a group of kernels, or a routine.
#pragma once

#include <optional>
#include <vector>

#include "compiler/graph.h"
#include "tensor/ir/kernel_group.h"

namespace tandem::internal::compiler {

struct Task {
  struct Output {
    ValueRef ref;
    Shape shape;
    int base = kNone;  // As in `Graph::Node`.
    // A value whose buffer it may write to, if nothing else holds that.
    int reuses = kNone;
  };

  bool is_routine() const { return !kernel && stages.empty(); }
  bool is_check() const {
    return is_routine() && info(routine.op).effect == Effect::kChecks;
  }

  std::optional<Kernel> kernel;
  OpSpec routine;       // If there is no kernel, and no stages.
  std::vector<Op> ops;  // The primitives that it computes, for `explain`.

  std::vector<ValueRef> inputs;  // In the order of the executable's pointers.
  std::vector<Output> outputs;
  std::vector<int> releases;  // Values that nothing needs afterwards.

  // Kernels that share the launch, and their `KernelGroup::rows`. What only
  // they write and read is not among the task's own inputs and outputs.
  // Some may be routines, if `rows` is above 1.
  std::vector<Task> stages;
  int64_t rows = 1;
  RowCut cut;  // For a routine that is a stage: how it splits into rows.
};

inline Device device_of(const Task& task, const std::vector<Value>& values) {
  return values[task.outputs[0].ref.value].device;
}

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

struct Schedule {
  std::vector<Value> values;
  std::vector<Task> tasks;
  std::vector<int> outputs;
  std::vector<int> unused;  // Inputs to release before the first task.
};

}  // namespace tandem::internal::compiler
