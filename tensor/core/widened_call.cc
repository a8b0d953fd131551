#include "tensor/core/apply.h"
#include "tensor/ops/ops.h"

namespace tandem::internal {
namespace {

// Each of its elements once. A matrix and its transpose give the same, so a
// plan widens a weight once for both passes.
Array distinct_part(Array array) {
  if (array.covers_storage()) {
    return array.view(row_major({array.storage()->size}));
  }
  for (size_t d = 0; d < array.rank(); ++d) {
    array = array.strides()[d] == 0 ? array.slice(d, 0, 1) : array;
  }
  return array;
}

Array blank_widened(const Array& array) {
  if (!is_half(array.dtype())) {
    return array;
  }
  const Array blank = Array::blank(dense_like(distinct_part(array).layout()),
                                   DType::kFloat32, array.device());
  return array.covers_storage() ? blank.view(array.layout())
                                : blank.expand(array.shape());
}

}  // namespace

WidenedCall::WidenedCall(const OpCall& original) : original_(original) {
  for (const Operand& input : original.inputs) {
    inputs_.push_back(blank_widened(*input.array));
  }
  for (const Array& output : original.outputs) {
    outputs_.push_back(blank_widened(output));
  }
  operands_.assign(inputs_.begin(), inputs_.end());
}

OpCall WidenedCall::call() const {
  return {original_.op, DType::kFloat32, operands_, Outputs(outputs_),
          original_.attributes};
}

void WidenedCall::apply() const {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (const Array& input = *original_.inputs[i].array;
        is_half(input.dtype())) {
      const Array from = distinct_part(input);
      initialize(inputs_[i].view(dense_like(from.layout())), from);
    }
  }
  internal::apply(call());
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (is_half(original_.outputs[i].dtype())) {
      initialize(original_.outputs[i], outputs_[i]);
    }
  }
}

}  // namespace tandem::internal
