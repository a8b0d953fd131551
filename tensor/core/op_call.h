// A primitive together with the arrays and numbers that it is applied to.
#pragma once

#include <cstdint>
#include <span>

#include "tensor/core/array.h"
#include "tensor/ir/op_spec.h"
#include "tensor/scalar.h"

namespace tandem::internal {

// An array, which it borrows, or a number.
struct Operand {
  // NOLINTBEGIN(google-explicit-constructor)
  Operand(const Array& array) : array(&array) {}
  Operand(Scalar scalar) : scalar(scalar) {}
  // NOLINTEND(google-explicit-constructor)

  const Array* array = nullptr;
  Scalar scalar = 0;
};

// A scalar as a kernel reads it: as a `dtype`, in a word's first bytes.
int64_t scalar_word(Scalar scalar, DType dtype);

// One array or several, which it borrows.
struct Outputs : std::span<const Array> {
  // NOLINTNEXTLINE(google-explicit-constructor)
  Outputs(const Array& array) : span(&array, 1) {}
  explicit Outputs(span arrays) : span(arrays) {}
};

// If there are several outputs, each is the whole of a new storage.
struct OpCall {
  const Array& output() const { return outputs[0]; }

  // Appends the key of the `OpSpec` that this is an instance of.
  void encode(Key& key) const;

  int64_t scalar_word(size_t index) const {
    return internal::scalar_word(inputs[index].scalar,
                                 input_dtype(op, dtype, index));
  }

  // Whether it leaves nothing of what the output's storage held.
  bool replaces_storage() const {
    return info(op).effect != Effect::kScatters && output().covers_storage();
  }

  Op op;
  DType dtype;
  std::span<const Operand> inputs;
  Outputs outputs;
  Attributes attributes = {};
};

}  // namespace tandem::internal
