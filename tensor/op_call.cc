#include "tensor/op_call.h"

#include <cstring>

#include "tensor/ir/half.h"

namespace tandem::internal {

void OpCall::encode(Key& key) const {
  static constexpr Layout kNoDimensions{};
  encode_header(op, dtype, attributes, inputs.size(), outputs.size(), key);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (const Array* array = inputs[i].array) {
      encode_type(array->dtype(), false, array->layout(), key);
    } else {
      encode_type(input_dtype(op, dtype, i), true, kNoDimensions, key);
    }
  }
  for (const Array& array : outputs) {
    encode_type(array.dtype(), false, array.layout(), key);
  }
}

int64_t OpCall::scalar_word(size_t index) const {
  int64_t word = 0;
  visit_stored_dtype(input_dtype(op, dtype, index), [&](auto zero) {
    const auto value = inputs[index].scalar.to<decltype(zero)>();
    std::memcpy(&word, &value, sizeof value);
  });
  return word;
}

}  // namespace tandem::internal
