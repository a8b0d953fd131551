// A primitive together with the arrays and numbers that it is applied to.
#pragma once

#include <cstdint>
#include <span>

#include "tensor/array.h"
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

struct OpCall {
  // Appends the words of the `OpSpec` that this is an instance of.
  void encode(Key& key) const;

  // Scalar input `index` as a kernel reads it, in a word's first bytes.
  int64_t scalar_word(size_t index) const;

  // Whether it leaves nothing of what the output's storage held.
  bool replaces_storage() const {
    return op != Op::kPutRows && output.covers_storage();
  }

  Op op;
  DType dtype;
  std::span<const Operand> inputs;
  const Array& output;
  Attributes attributes = {};
};

}  // namespace tandem::internal
