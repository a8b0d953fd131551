#include "compiler/plan.h"

#include <algorithm>
#include <utility>

#include "compiler/passes/delay_scalar_ops.h"
#include "compiler/passes/duplicate_cheap_ops.h"
#include "compiler/passes/eliminate_common_subexpressions.h"
#include "compiler/passes/eliminate_dead_code.h"
#include "compiler/passes/fuse.h"
#include "compiler/passes/plan_memory.h"
#include "compiler/passes/reorder_for_memory.h"
#include "compiler/passes/settle_before_checks.h"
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

}  // namespace

Schedule optimize(Graph graph) {
  graph = eliminate_dead_code(settle_before_checks(std::move(graph)));
  graph = eliminate_common_subexpressions(std::move(graph));
  graph = delay_scalar_ops(std::move(graph));
  graph = eliminate_dead_code(duplicate_cheap_ops(std::move(graph)));
  return plan_memory(reorder_for_memory(fuse(graph)));
}

Plan::Plan(Graph graph, const char* origin)
    : origin_(origin),
      recorded_ops_(graph.nodes.size()),
      schedule_(optimize(std::move(graph))) {
  for (const Step& step : schedule_.steps) {
    Backend& device =
        backend(schedule_.values[step.outputs[0].use.value].device);
    executables_.push_back(step.kernel ? device.prepare(*step.kernel)
                                       : device.prepare(step.routine));
  }
  const auto& values = schedule_.values;
  if (std::ranges::count(values, values[0].device, &Value::device) ==
      std::ssize(values)) {
    replayer_ = backend(values[0].device).make_replayer();
  }
}

size_t Plan::bytes() const {
  // What a back end keeps for a step, and for each of its operands.
  constexpr size_t kExecutable = 512;
  constexpr size_t kOperand = 256;
  size_t total = bytes_of(schedule_.values) + bytes_of(schedule_.steps);
  for (const Step& step : schedule_.steps) {
    total += kExecutable +
             kOperand * (step.inputs.size() + step.outputs.size()) +
             bytes_of(step.outputs) + bytes_of(step.routine.inputs);
    if (step.kernel) {
      total += bytes_of(step.kernel->inputs) + bytes_of(step.kernel->outputs) +
               3 * bytes_of(step.kernel->instructions);
    }
  }
  return total;
}

std::optional<Plan::Failure> Plan::run(Buffers& buffers,
                                       const Words& arguments) const {
  buffers.resize(schedule_.values.size());
  if (replayer_ == nullptr || Timeline::current() != nullptr) {
    return run_steps(buffers, arguments);
  }
  // A replayer drops the launches that it holds back if its work throws, so a
  // failure must not pass through it.
  std::optional<Failure> failure;
  bool started = false;
  try {
    replayer_->run([&] {
      started = true;
      failure = run_steps(buffers, arguments);
    });
  } catch (const std::exception&) {
    if (started) {  // The device has failed, and what it has done is unknown.
      std::ranges::fill(buffers, nullptr);
    }
    return Failure{std::current_exception()};
  }
  return failure;
}

std::optional<Plan::Failure> Plan::run_steps(Buffers& buffers,
                                             const Words& arguments) const {
  release(schedule_.unused, buffers);
  std::vector<void*> operands;
  for (size_t i = 0; i < executables_.size(); ++i) {
    const Step& step = schedule_.steps[i];
    try {
      run_step(i, buffers, arguments, operands);
    } catch (const std::exception&) {
      for (const Step::Output& output : step.outputs) {
        buffers[output.use.value] = nullptr;
      }
      return Failure{std::current_exception(),
                     !step.kernel && step.routine.op == Op::kCheckIndices};
    }
    release(step.releases, buffers);
  }
  return std::nullopt;
}

void Plan::run_step(size_t index, Buffers& buffers, const Words& arguments,
                    std::vector<void*>& operands) const {
  const auto address = [&](const Use& use) -> void* {
    if (!use.is_array()) {
      return const_cast<int64_t*>(&arguments[use.argument]);
    }
    std::byte* data = buffers[use.value]->data();
    return use.is_whole()
               ? data
               : data + arguments[use.argument] *
                            size_of(schedule_.values[use.value].dtype);
  };
  const Step& step = schedule_.steps[index];
  operands.clear();
  for (const Use& input : step.inputs) {
    operands.push_back(address(input));
  }
  for (const Step::Output& output : step.outputs) {
    provide(output, buffers);
    operands.push_back(address(output.use));
  }
  if (Timeline* timeline = Timeline::current()) {
    timeline->run(step.kernel ? Work(*step.kernel) : Work(step.routine),
                  schedule_.values[step.outputs[0].use.value].device,
                  *executables_[index], operands);
  } else {
    executables_[index]->run(operands);
  }
}

void Plan::provide(const Step::Output& output, Buffers& buffers) const {
  std::shared_ptr<Buffer>& buffer = buffers[output.use.value];
  if (output.reuses != kNone && buffers[output.reuses].use_count() == 1 &&
      !buffers[output.reuses]->shared) {
    buffer = buffers[output.reuses];
    return;
  }
  const Value& value = schedule_.values[output.use.value];
  Backend& device = backend(value.device);
  buffer = make_recycled<Buffer>(device.allocator(), value.bytes());
  if (output.base != kNone) {
    device.copy(buffers[output.base]->data(), buffer->data(), value.bytes());
  }
}

}  // namespace tandem::internal::compiler
