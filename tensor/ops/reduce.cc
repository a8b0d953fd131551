#include "tensor/core/apply.h"
#include "tensor/ops/ops.h"

namespace tandem::internal {

Array reduce(Op op, const Array& array, const Shape& shape) {
  const DType dtype = op == Op::kSum && !is_floating(array.dtype())
                          ? DType::kInt64
                          : array.dtype();
  const Layout layout = repeats_elements(array.layout())
                            ? row_major(shape)
                            : dense(shape, memory_order(array.layout()));
  if (array.numel() == 0) {
    return full(layout, 0, dtype, array.device());
  }
  if (shape == array.shape()) {
    return copy(array, layout, dtype);
  }
  Array result = Array::blank(layout, widened(dtype), array.device());
  const Operand input = array;
  apply({op, result.dtype(), {&input, 1}, result});
  return is_half(dtype) ? copy(result, layout, dtype) : result;
}

}  // namespace tandem::internal
