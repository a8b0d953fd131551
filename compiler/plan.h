// A compiled graph, ready to run. It owns no tensors, and any number of threads
// may run it at once.
#pragma once

#include <memory>
#include <vector>

#include "compiler/graph.h"
#include "compiler/schedule.h"
#include "compiler/trace.h"
#include "tensor/backend.h"

namespace tandem::internal::compiler {

// All the passes, in order.
Schedule optimize(Graph graph);

class Plan {
 public:
  // `origin` says what was recorded, such as "call" or "backward pass".
  Plan(Graph graph, const char* origin);

  // `buffers` comes with the inputs, and leaves with the outputs. An input that
  // nothing else holds is freed at its last use, or overwritten.
  void run(Buffers& buffers, const Words& arguments) const;

  const char* origin() const { return origin_; }
  size_t recorded_ops() const { return recorded_ops_; }
  const Schedule& schedule() const { return schedule_; }

 private:
  void run_steps(Buffers& buffers, const Words& arguments) const;
  void provide(const Step::Output& output, Buffers& buffers) const;

  const char* origin_;
  size_t recorded_ops_;
  Schedule schedule_;
  std::vector<std::unique_ptr<Executable>> executables_;  // One for each step.
  std::unique_ptr<Replayer> replayer_;
};

}  // namespace tandem::internal::compiler
