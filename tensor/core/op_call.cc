#include "tensor/core/op_call.h"

#include <cstring>

#include "tensor/ir/half.h"

namespace tandem::internal {

void OpCall::encode(Key& key) const {
  encode_header(op, dtype, attributes, inputs.size(), outputs.size(), key);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (const Array* array = inputs[i].array) {
      encode_type(array->dtype(), array->interned_layout(), key);
    } else {
      encode_scalar_type(input_dtype(op, dtype, i), key);
    }
  }
  for (const Array& array : outputs) {
    encode_type(array.dtype(), array.interned_layout(), key);
  }
}

int64_t scalar_word(Scalar scalar, DType dtype) {
  scalar = ScalarTag::set(scalar, -1);  // To pass it on is not to look at it.
  int64_t word = 0;
  visit_stored_dtype(dtype, [&](auto zero) {
    const auto value = scalar.to<decltype(zero)>();
    std::memcpy(&word, &value, sizeof value);
  });
  return word;
}

}  // namespace tandem::internal
