// A compiled graph, ready to run. It owns no tensors, and any number of threads
// may run it at once.
#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <vector>

#include "compiler/graph.h"
#include "compiler/passes/passes.h"
#include "compiler/record/pending_trace.h"
#include "compiler/run/executable_cache.h"
#include "compiler/run/open_checks.h"
#include "compiler/schedule.h"
#include "tensor/runtime/backend.h"

namespace tandem::internal::compiler {

class Plan {
 public:
  struct Failure {
    std::exception_ptr error;
    // A check of data threw. All that came before it in the program has been
    // written, and nothing after.
    bool at_check = false;
  };

  // `origin` says what was recorded, such as "call" or "backward pass".
  Plan(Graph graph, const char* origin, bool tuning,
       ExecutableCache& executables);

  // `buffers` comes with the inputs, and leaves with the outputs. An input that
  // nothing else holds is freed at its last use, or overwritten.
  //
  // If a task throws, the earlier ones have been done, and `buffers` has the
  // latest value that they gave each surviving storage.
  [[nodiscard]] std::optional<Failure> run(Buffers& buffers,
                                           const Immediates& immediates) const;

  size_t bytes() const;  // An estimate of the host memory that it takes.

  const char* origin() const { return origin_; }
  size_t recorded_ops() const { return recorded_ops_; }
  // The time that its products take, counted in ops that could be compiled.
  double arithmetic() const { return arithmetic_; }
  const Schedule& schedule() const { return schedule_; }

 private:
  std::optional<Failure> run_tasks(Buffers& buffers,
                                   const Immediates& immediates,
                                   OpenChecks* checks) const;
  std::optional<OpenChecks> open_checks(Buffers& buffers) const;
  // `operands` is scratch for the task's pointers. `checks` may be null.
  void run_task(size_t index, Buffers& buffers, const Immediates& immediates,
                RecycledVector<void*>& operands, OpenChecks* checks) const;
  // Gives an output its buffer: a dying input's, or a new one.
  void provide(const Task::Output& output, Buffers& buffers) const;

  const char* origin_;
  size_t recorded_ops_;
  double arithmetic_;
  Schedule schedule_;
  // One for each task.
  std::vector<std::shared_ptr<const Executable>> executables_;
  // These two are for a plan that is all on one device, and one that replays.
  std::unique_ptr<Replayer> replayer_;
  std::optional<CheckWindows> windows_;
};

}  // namespace tandem::internal::compiler
