#include "tensor/ir/kernel.h"

#include "tensor/ir/kernel_group.h"
#include "tensor/ir/layout.h"
#include "tensor/ir/op_spec.h"

namespace tandem::internal {

DType Kernel::dtype_of(Ref ref) const {
  if (ref.is_input) {
    return inputs[ref.index].dtype;
  }
  const Instruction& instruction = instructions[ref.index];
  return result_dtype(instruction.op, instruction.dtype);
}

bool keeps_rows_apart(const Shape& loops, const Shape& strides, int64_t size) {
  return !loops.empty() && loops[0] * strides[0] == size &&
         extent({loops, strides}) == size;
}

int64_t cost_of(const Kernel& kernel) {
  return numel(kernel.loops) * (std::ssize(kernel.instructions) + 2);
}

}  // namespace tandem::internal
