#include "compiler/run/plan.h"

#include <algorithm>
#include <set>
#include <utility>

#include "compiler/passes/passes.h"
#include "compiler/passes/tuning/stages.h"
#include "tensor/runtime/find_backend.h"
#include "tensor/runtime/recycled.h"
#include "tensor/runtime/timeline.h"

namespace tandem::internal::compiler {
namespace {

void release(const std::vector<int>& values, Buffers& buffers) {
  for (int value : values) {
    buffers[value] = nullptr;
  }
}

template <class T>
size_t bytes_of(const std::vector<T>& items) {
  return items.capacity() * sizeof(T);
}

size_t bytes_of(const Task& task) {
  // What a back end keeps for a task, and for each of its operands.
  constexpr size_t kExecutable = 512;
  constexpr size_t kOperand = 256;
  size_t total = kExecutable +
                 kOperand * (task.inputs.size() + task.outputs.size()) +
                 bytes_of(task.outputs) + bytes_of(task.routine.inputs) +
                 bytes_of(task.routine.outputs) + bytes_of(task.stages);
  if (task.kernel) {
    total += bytes_of(task.kernel->inputs) + bytes_of(task.kernel->outputs) +
             3 * bytes_of(task.kernel->instructions);
  }
  for (const Task& stage : task.stages) {
    total += bytes_of(stage);
  }
  return total;
}

double arithmetic_of(const Graph& graph) {
  double total = 0;
  for (const Graph::Node& node : graph.nodes) {
    if (node.kind() == OpKind::kRoutine) {
      total += static_cast<double>(flops_of(node.spec)) /
               limits_of(graph.values[node.output().value].device)
                   .flops_per_compiled_op;
    }
  }
  return total;
}

TaskWork work_of(const Task& task, const Schedule& schedule) {
  return task.kernel         ? TaskWork(*task.kernel)
         : task.is_routine() ? TaskWork(task.routine)
                             : TaskWork(kernel_group(task, schedule.values));
}

}  // namespace

Plan::Plan(Graph graph, const char* origin, bool tuning,
           ExecutableCache& executables)
    : origin_(origin),
      recorded_ops_(graph.nodes.size()),
      arithmetic_(arithmetic_of(graph)),
      schedule_(optimize(std::move(graph), tuning)) {
  for (const Task& task : schedule_.tasks) {
    const Device device = device_of(task, schedule_.values);
    executables_.push_back(
        executables.prepare(work_of(task, schedule_), device));
    if (executables_.back() == nullptr) {
      fail_declined(task.routine, device);
    }
  }
  const auto& values = schedule_.values;
  if (std::ranges::count(values, values[0].device, &Value::device) ==
      std::ssize(values)) {
    replayer_ = backend(values[0].device).make_replayer();
  }
  if (replayer_ != nullptr &&
      std::ranges::any_of(schedule_.tasks, &Task::is_check)) {
    windows_.emplace(schedule_);
  }
}

size_t Plan::bytes() const {
  size_t total = bytes_of(schedule_.values) + bytes_of(schedule_.tasks);
  for (const Task& task : schedule_.tasks) {
    total += bytes_of(task);
  }
  std::set<const Executable*> counted;  // Tasks share them.
  for (const auto& executable : executables_) {
    total += counted.insert(executable.get()).second ? executable->bytes() : 0;
  }
  // A replayer keeps each task's launch, and a GPU's driver a node for it.
  constexpr size_t kReplayedTask = 4096;
  return total +
         (replayer_ != nullptr ? kReplayedTask * schedule_.tasks.size() : 0);
}

std::optional<Plan::Failure> Plan::run(Buffers& buffers,
                                       const Immediates& immediates) const {
  buffers.resize(schedule_.values.size());
  if (replayer_ == nullptr || Timeline::current() != nullptr) {
    return run_tasks(buffers, immediates, nullptr);
  }
  std::optional<OpenChecks> checks = open_checks(buffers);
  // A replayer drops the launches that it holds back if its work throws, so a
  // failure must not pass through it.
  std::optional<Failure> failure;
  bool started = false;
  try {
    replayer_->run([&] {
      started = true;
      failure = run_tasks(buffers, immediates, checks ? &*checks : nullptr);
    });
  } catch (const std::exception&) {
    if (started) {  // The device has failed, and what it has done is unknown.
      std::ranges::fill(buffers, nullptr);
    }
    return Failure{std::current_exception()};
  }
  return failure;
}

std::optional<OpenChecks> Plan::open_checks(Buffers& buffers) const {
  if (!windows_) {
    return std::nullopt;
  }
  Backend& device = backend(schedule_.values[0].device);
  if (!device.defers_checks()) {
    return std::nullopt;
  }
  return OpenChecks(schedule_, *windows_, device.make_check_queue(), buffers);
}

std::optional<Plan::Failure> Plan::run_tasks(Buffers& buffers,
                                             const Immediates& immediates,
                                             OpenChecks* checks) const {
  release(schedule_.unused, buffers);
  RecycledVector<void*> operands;
  operands.reserve(32);
  for (size_t i = 0; i < executables_.size(); ++i) {
    const Task& task = schedule_.tasks[i];
    std::optional<Failure> failure;
    try {
      run_task(i, buffers, immediates, operands, checks);
      release(task.releases, buffers);
    } catch (const std::exception&) {
      for (const Task::Output& output : task.outputs) {
        buffers[output.ref.value] = nullptr;
      }
      failure = Failure{std::current_exception(), task.is_check()};
    }
    if (checks != nullptr && (failure || checks->are_due_after(i))) {
      if (const std::exception_ptr earlier = checks->close(i)) {
        return Failure{earlier, /*at_check=*/true};
      }
    }
    if (failure) {
      return failure;
    }
  }
  return std::nullopt;
}

void Plan::run_task(size_t index, Buffers& buffers,
                    const Immediates& immediates,
                    RecycledVector<void*>& operands, OpenChecks* checks) const {
  const auto address = [&](const ValueRef& ref) -> void* {
    if (!ref.is_array()) {
      return const_cast<int64_t*>(&immediates[ref.immediate]);
    }
    std::byte* data = buffers[ref.value]->data();
    return ref.is_whole()
               ? data
               : data + immediates[ref.immediate] *
                            size_of(schedule_.values[ref.value].dtype);
  };
  const Task& task = schedule_.tasks[index];
  if (checks != nullptr) {
    checks->before(task);
  }
  operands.clear();
  for (const ValueRef& input : task.inputs) {
    operands.push_back(address(input));
  }
  for (const Task::Output& output : task.outputs) {
    provide(output, buffers);
    operands.push_back(address(output.ref));
  }
  if (Timeline* timeline = Timeline::current()) {
    timeline->run(std::visit([](const auto& work) { return Work(work); },
                             work_of(task, schedule_)),
                  device_of(task, schedule_.values), *executables_[index],
                  operands);
  } else if (checks != nullptr && task.is_check()) {
    checks->add(index, *executables_[index], operands);
  } else {
    executables_[index]->run(operands);
  }
}

void Plan::provide(const Task::Output& output, Buffers& buffers) const {
  std::shared_ptr<Buffer>& buffer = buffers[output.ref.value];
  if (output.reuses != kNone && buffers[output.reuses].use_count() == 1 &&
      !buffers[output.reuses]->is_shared()) {
    buffer = buffers[output.reuses];
    return;
  }
  const Value& value = schedule_.values[output.ref.value];
  Backend& device = backend(value.device);
  buffer = make_recycled<Buffer>(device.allocator(), value.bytes());
  if (output.base != kNone) {
    device.copy(buffers[output.base]->data(), buffer->data(), value.bytes());
  }
}

}  // namespace tandem::internal::compiler
