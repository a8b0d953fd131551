// A graph after fusion: the launches to make, in order.
#pragma once

#include <optional>
#include <vector>

#include "compiler/graph.h"
#include "tensor/ir/kernel.h"

namespace tandem::internal::compiler {

struct Step {
  struct Output {
    Use use;
    Shape shape;
    int base = kNone;
    // A value whose buffer it may write to, if nothing else holds that.
    int reuses = kNone;
  };

  std::optional<Kernel> kernel;
  Call routine;         // If there is no kernel.
  std::vector<Op> ops;  // What it stands for.

  std::vector<Use> inputs;  // In the order of the executable's pointers.
  std::vector<Output> outputs;
  std::vector<int> releases;  // Values that nothing needs afterwards.
};

struct Schedule {
  std::vector<Value> values;
  std::vector<Step> steps;
  std::vector<int> outputs;
  std::vector<int> unused;  // Values to release before the first step.
};

}  // namespace tandem::internal::compiler
