#include "tensor/op_call.h"

#include <cstring>

#include "tensor/ir/half.h"

namespace tandem::internal {

void Invocation::encode(Words& words) const {
  static constexpr Layout kNoDimensions{};
  encode_header(op, dtype, attributes, inputs.size(), words);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (const Array* array = inputs[i].array) {
      encode_operand(array->dtype(), false, array->layout(), words);
    } else {
      encode_operand(input_dtype(op, dtype, i), true, kNoDimensions, words);
    }
  }
  encode_operand(output.dtype(), false, output.layout(), words);
}

int64_t Invocation::scalar_word(size_t index) const {
  int64_t word = 0;
  visit_stored_dtype(input_dtype(op, dtype, index), [&](auto zero) {
    const auto value = inputs[index].scalar.to<decltype(zero)>();
    std::memcpy(&word, &value, sizeof value);
  });
  return word;
}

}  // namespace tandem::internal
