#include "tensor/ir/kernel_builder.h"

#include <algorithm>
#include <utility>

#include "absl/log/check.h"
#include "tensor/ir/kernel.h"
#include "tensor/ir/kernel_group.h"
#include "tensor/ir/layout.h"
#include "tensor/ir/op_spec.h"

namespace tandem::internal {

Walks::Walks(const OpSpec& spec) {
  const OpKind kind = info(spec.op).kind;
  const Layout& largest =
      kind == OpKind::kReduction ? spec.inputs[0].layout : spec.output().layout;
  const Shape order = memory_order(largest);
  const auto in_loop_order = [&](const Layout& operand) {
    const Layout full = broadcast(operand, largest.shape);
    Layout ordered;
    for (int64_t d : order) {
      ordered.shape.push_back(full.shape[d]);
      ordered.strides.push_back(full.strides[d]);
    }
    return ordered;
  };
  loops = coalesce(in_loop_order({})).shape;
  const auto walk = [&](const Layout& operand) {
    Layout result = coalesce(in_loop_order(operand));
    const std::optional<Shape> common = common_loops(loops, result.shape);
    CHECK(common.has_value());  // Both only merge the spec's own dimensions.
    loops = *common;
    return result;
  };
  for (const OperandType& input : spec.inputs) {
    inputs.push_back(walk(input.layout));
  }
  output = walk(spec.output().layout);
  if (kind == OpKind::kGenerator) {
    index = walk(row_major(largest.shape));
  }
}

std::optional<Shape> common_loops(const Shape& a, const Shape& b) {
  if (numel(a) != numel(b)) {
    return std::nullopt;
  }
  Shape rest_a = a;
  Shape rest_b = b;
  Shape loops;
  for (size_t i = 0, j = 0; i < a.size();) {
    const int64_t size = std::min(rest_a[i], rest_b[j]);
    if (std::max(rest_a[i], rest_b[j]) % size != 0 ||
        loops.size() == Shape::kMaxRank) {
      return std::nullopt;
    }
    loops.push_back(size);
    rest_a[i] /= size;
    rest_b[j] /= size;
    i += rest_a[i] == 1 ? 1 : 0;
    j += rest_b[j] == 1 ? 1 : 0;
  }
  return loops;
}

Kernel::Ref KernelBuilder::load(const OperandType& operand,
                                const Layout& walk) {
  return add_input(
      operand.is_scalar ? Kernel::Source::kScalar : Kernel::Source::kArray,
      operand.dtype, walk);
}

Kernel::Ref KernelBuilder::compute(const OpSpec& spec, const Walks& walks,
                                   std::span<const Kernel::Ref> inputs) {
  std::vector<Kernel::Ref> operands;
  operands.reserve(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    operands.push_back(cast(inputs[i], input_dtype(spec.op, spec.dtype, i)));
  }
  const OpKind kind = info(spec.op).kind;
  if (kind == OpKind::kGenerator) {
    const Kernel::Ref index =
        add_input(Kernel::Source::kIndex, DType::kInt64, walks.index);
    if (spec.op == Op::kIota) {
      return cast(index, spec.output().dtype);
    }
    operands[1] = emit({Op::kAdd, DType::kInt64, {operands[1], index}});
  }
  const bool passes_through =
      kind == OpKind::kReduction || spec.op == Op::kCopy;
  if (passes_through) {
    return cast(operands[0], spec.output().dtype);
  }
  // A comparison rounds its operands to a half type, and then widens them.
  for (Kernel::Ref& operand : operands) {
    operand = cast(operand, widened(kernel_.dtype_of(operand)));
  }
  return cast(emit({spec.op, widened(spec.dtype), std::move(operands)}),
              spec.output().dtype);
}

void KernelBuilder::store(const OpSpec& spec, const Walks& walks,
                          Kernel::Ref value) {
  const bool reduces = info(spec.op).kind == OpKind::kReduction;
  kernel_.outputs.push_back(
      {reduces ? spec.op : Op::kCopy, value, strides_of(walks.output)});
}

Kernel::Ref KernelBuilder::add_input(Kernel::Source source, DType dtype,
                                     const Layout& walk) {
  kernel_.inputs.push_back({source, dtype, strides_of(walk)});
  return {true, static_cast<int>(kernel_.inputs.size()) - 1};
}

Kernel::Ref KernelBuilder::emit(Kernel::Instruction instruction) {
  auto& all = kernel_.instructions;
  const auto index = std::ranges::find(all, instruction) - all.begin();
  if (index == std::ssize(all)) {
    all.push_back(std::move(instruction));
  }
  return {false, static_cast<int>(index)};
}

Kernel::Ref KernelBuilder::cast(Kernel::Ref value, DType dtype) {
  return kernel_.dtype_of(value) == dtype ? value
                                          : emit({Op::kCopy, dtype, {value}});
}

Shape KernelBuilder::strides_of(const Layout& walk) const {
  const std::optional<Layout> split = reshape(walk, kernel_.loops);
  CHECK(split.has_value());
  return split->strides;
}

Kernel make_kernel(const OpSpec& spec) {
  const Walks walks(spec);
  KernelBuilder builder(walks.loops);
  std::vector<Kernel::Ref> inputs;
  inputs.reserve(spec.inputs.size());
  for (size_t i = 0; i < spec.inputs.size(); ++i) {
    inputs.push_back(builder.load(spec.inputs[i], walks.inputs[i]));
  }
  builder.store(spec, walks, builder.compute(spec, walks, inputs));
  return builder.kernel();
}

DType Kernel::dtype_of(Ref ref) const {
  if (ref.is_input) {
    return inputs[ref.index].dtype;
  }
  const Instruction& instruction = instructions[ref.index];
  return result_dtype(instruction.op, instruction.dtype);
}

bool keeps_rows_apart(const Shape& loops, const Shape& strides, int64_t size) {
  return !loops.empty() && loops[0] * strides[0] == size &&
         extent({loops, strides}) <= size;  // The last row may be padded.
}

int64_t cost_of(const Kernel& kernel) {
  return numel(kernel.loops) * (std::ssize(kernel.instructions) + 2);
}

}  // namespace tandem::internal
