#include "tensor/runtime/timeline.h"

#include <utility>

#include "tensor/fail.h"
#include "tensor/ir/kernel_builder.h"
#include "tensor/ir/kernel_group.h"
#include "tensor/runtime/find_backend.h"
#include "tensor/runtime/thread_state.h"

namespace tandem::internal {
namespace {

constexpr size_t kMaxEvents = 200'000;
constexpr size_t kMaxNamedInputs = 8;

int64_t bytes_of(const Layout& layout, DType dtype) {
  return distinct(layout) * size_of(dtype);
}

}  // namespace

int64_t flops_of(const OpSpec& spec) {
  const Shape& a = spec.inputs[0].layout.shape;
  const Shape& b = spec.inputs.back().layout.shape;
  const Shape& result = spec.output().layout.shape;
  switch (spec.op) {
    case Op::kMatmul:
    case Op::kMatmulSum:
    case Op::kPackedMatmul: {
      int64_t flops = 0;
      for (size_t i = 0; i < spec.inputs.size(); i += 2) {
        flops += 2 * numel(spec.inputs[i].layout.shape) * result[2];
      }
      return flops;
    }
    case Op::kConv:
      return 2 * numel(result) * (numel(b) / b[0]);
    case Op::kConvInputGrad:
      return 2 * numel(a) * (numel(b) / b[0]);
    case Op::kConvWeightGrad:
      return 2 * numel(a) * (numel(result) / result[0]);
    default:
      return 0;
  }
}

Work::Work(const Kernel& kernel)
    : flops(numel(kernel.loops) * std::ssize(kernel.instructions)) {
  for (const Kernel::Input& input : kernel.inputs) {
    bytes += input.source == Kernel::Source::kArray
                 ? bytes_of({kernel.loops, input.strides}, input.dtype)
                 : 0;
  }
  for (const Kernel::Instruction& instruction : kernel.instructions) {
    name += concat(info(instruction.op).name, " ");
  }
  for (const Kernel::Output& output : kernel.outputs) {
    bytes +=
        bytes_of({kernel.loops, output.strides}, kernel.dtype_of(output.value));
    flops += output.op == Op::kCopy ? 0 : numel(kernel.loops);
    name += output.op != Op::kCopy || name.empty()
                ? concat(info(output.op).name, " ")
                : "";
  }
  name = concat(kernel.loops, " ", name.substr(0, name.size() - 1));
}

Work::Work(const KernelGroup& group) {
  // A batch may be long, so a run of stages with the same ops is named once.
  std::string previous;
  for (const KernelGroup::Stage& stage : group.stages) {
    const Work work = stage.routine ? Work(*stage.routine) : Work(stage.kernel);
    if (std::string ops =
            work.name.substr(stage.routine ? 0 : work.name.find(']'));
        ops != previous) {
      name += concat(name.empty() ? "" : "; ", work.name);
      previous = std::move(ops);
    }
    flops += work.flops;
    bytes += work.bytes;
  }
}

Work::Work(const OpSpec& spec) {
  if (info(spec.op).kind != OpKind::kRoutine) {
    *this = Work(make_kernel(spec));
    return;
  }
  name = info(spec.op).name;
  flops = flops_of(spec);
  const bool scatters = info(spec.op).effect == Effect::kScatters;
  for (const OperandType& output : spec.outputs) {
    const OperandType& written = scatters ? spec.inputs[0] : output;
    bytes += bytes_of(written.layout, written.dtype);
  }
  for (const OperandType& input : spec.inputs) {
    if (const size_t index = &input - spec.inputs.data();
        index <= kMaxNamedInputs) {
      name +=
          index < kMaxNamedInputs ? concat(" ", input.layout.shape) : " ...";
    }
    bytes += bytes_of(input.layout, input.dtype);
  }
}

Timeline::Timeline() : previous_(std::exchange(this_thread.timeline, this)) {}

// They need not end in the order that they began.
Timeline::~Timeline() {
  Timeline** link = &this_thread.timeline;
  while (*link != nullptr && *link != this) {
    link = &(*link)->previous_;
  }
  if (*link == this) {
    *link = previous_;
  }
}

Timeline* Timeline::current() { return this_thread.timeline; }

void Timeline::run(const Work& work, Device device,
                   const Executable& executable,
                   std::span<void* const> operands) {
  backend(device).synchronize();
  const double start = seconds();
  executable.run(operands);
  backend(device).synchronize();
  const double took = seconds() - start;

  auto& [name, total] = *totals_.try_emplace(work.name).first;
  total = {total.launches + 1, total.seconds + took, total.flops + work.flops,
           total.bytes + work.bytes};
  if (events_.size() < kMaxEvents) {
    events_.push_back({&name, start, took});
  }
}

double Timeline::seconds() const {
  return std::chrono::duration<double>(Clock::now() - start_).count();
}

}  // namespace tandem::internal
