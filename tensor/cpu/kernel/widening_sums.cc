#include "tensor/cpu/kernel/widening_sums.h"

#include <algorithm>
#include <utility>

namespace tandem::internal::cpu {
namespace {

// Null unless the value is the float64 result of this op.
const Kernel::Instruction* made_by(const Kernel& kernel, Kernel::Ref ref,
                                   Op op) {
  const auto* made = ref.is_input ? nullptr : &kernel.instructions[ref.index];
  return made != nullptr && made->op == op && made->dtype == DType::kFloat64
             ? made
             : nullptr;
}

void drop_unused_instructions(Kernel& kernel) {
  std::vector<bool> used(kernel.instructions.size());
  const auto use = [&](Kernel::Ref ref) {
    if (!ref.is_input) {
      used[ref.index] = true;
    }
  };
  std::ranges::for_each(kernel.outputs, use, &Kernel::Output::value);
  for (size_t i = used.size(); i-- > 0;) {
    if (used[i]) {
      std::ranges::for_each(kernel.instructions[i].operands, use);
    }
  }
  std::vector<int> numbers;
  const auto renumber = [&](Kernel::Ref& ref) {
    ref.index = ref.is_input ? ref.index : numbers[ref.index];
  };
  for (Kernel::Instruction& old : std::exchange(kernel.instructions, {})) {
    numbers.push_back(static_cast<int>(kernel.instructions.size()));
    if (used[numbers.size() - 1]) {
      std::ranges::for_each(old.operands, renumber);
      kernel.instructions.push_back(std::move(old));
    }
  }
  std::ranges::for_each(kernel.outputs, renumber, &Kernel::Output::value);
}

}  // namespace

std::optional<WideningSums> find_widening_sums(const Kernel& kernel) {
  // Sums come last, and by then a store may have overwritten an input.
  const bool stores =
      std::ranges::count(kernel.outputs, Op::kCopy, &Kernel::Output::op) > 0;
  std::optional<WideningSums> found;
  for (size_t i = 0; i < kernel.outputs.size(); ++i) {
    const Kernel::Output& output = kernel.outputs[i];
    const auto* product = made_by(kernel, output.value, Op::kMul);
    const bool squares =
        product != nullptr && product->operands[0] == product->operands[1];
    const auto* cast = made_by(
        kernel, squares ? product->operands[0] : output.value, Op::kCopy);
    if (output.op != Op::kSum || cast == nullptr ||
        kernel.dtype_of(cast->operands[0]) != DType::kFloat32 ||
        (cast->operands[0].is_input && stores)) {
      continue;
    }
    if (!found) {
      found.emplace(kernel).reductions.resize(kernel.outputs.size());
    }
    found->kernel.outputs[i].value = cast->operands[0];
    found->reductions[i] = Reduction::widening_sum(squares);
  }
  if (found) {
    drop_unused_instructions(found->kernel);
  }
  return found;
}

}  // namespace tandem::internal::cpu
