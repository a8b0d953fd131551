#include "tensor/ir/kernel.h"

#include "tensor/ir/op_spec.h"

namespace tandem::internal {

DType Kernel::dtype_of(Ref ref) const {
  if (ref.is_input) {
    return inputs[ref.index].dtype;
  }
  const Instruction& instruction = instructions[ref.index];
  return result_dtype(instruction.op, instruction.dtype);
}

}  // namespace tandem::internal
