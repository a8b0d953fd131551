#include "compiler/plan.h"

#include <algorithm>
#include <utility>

#include "compiler/delay_scalar_ops.h"
#include "compiler/duplicate_cheap_ops.h"
#include "compiler/eliminate_common_subexpressions.h"
#include "compiler/eliminate_dead_code.h"
#include "compiler/fuse.h"
#include "compiler/plan_memory.h"
#include "compiler/reorder_for_memory.h"
#include "tensor/backends.h"
#include "tensor/recycled.h"
#include "tensor/timeline.h"

namespace tandem::internal::compiler {

Schedule optimize(Graph graph) {
  graph = eliminate_dead_code(std::move(graph));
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

void Plan::run(Buffers& buffers, const Words& arguments) const {
  if (replayer_ != nullptr && Timeline::current() == nullptr) {
    replayer_->run([&] { run_steps(buffers, arguments); });
  } else {
    run_steps(buffers, arguments);
  }
}

void Plan::run_steps(Buffers& buffers, const Words& arguments) const {
  buffers.resize(schedule_.values.size());
  const auto release = [&](const std::vector<int>& values) {
    for (int value : values) {
      buffers[value] = nullptr;
    }
  };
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
  release(schedule_.unused);
  std::vector<void*> operands;
  for (size_t i = 0; i < executables_.size(); ++i) {
    const Step& step = schedule_.steps[i];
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
                    *executables_[i], operands);
    } else {
      executables_[i]->run(operands);
    }
    release(step.releases);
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
