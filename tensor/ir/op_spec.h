// A use of a primitive, as data: everything about it but its operands' values.
// Back ends prepare calls, and a compiler's graph is made of them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tensor/dtype.h"
#include "tensor/ir/layout.h"
#include "tensor/ir/op.h"
#include "tensor/shape.h"

namespace tandem::internal {

// How a convolution's or a pool's window slides over an image.
struct Window {
  Size2d kernel = 1;
  Size2d stride = 1;
  Size2d padding = 0;
  Size2d dilation = 1;
  int64_t groups = 1;
};

// Indices must be in [first, limit), or equal `exempt`. In their place float64
// values may be checked, which must be probabilities.
struct IndexRule {
  // Throws for the first that breaks the rule.
  void check(DType dtype, const void* values, int64_t count) const;

  int64_t limit = 0;
  int64_t exempt = 0;
  const char* subject = nullptr;  // A literal that opens the error message.
  int64_t first = 0;
};

// What routines need beside their operands. Every field fills a word.
struct Attributes {
  Window window;
  IndexRule indices;
  int64_t allow_winograd = 1;  // `cpu::Settings` when the op was called.
};

struct OperandType {
  DType dtype = DType::kFloat32;
  bool is_scalar = false;  // A number from the host, not an array.
  Layout layout;
};

// No operand of a call is empty.
struct OpSpec {
  Op op = Op::kCopy;
  DType dtype = DType::kFloat32;  // What inputs are converted to first.
  Attributes attributes;
  std::vector<OperandType> inputs;
  OperandType output;
};

// The type that input `index` is converted to.
inline DType input_dtype(Op op, DType dtype, size_t index) {
  if (op == Op::kWhere && index == 0) {
    return DType::kBool;
  }
  return info(op).kind == OpKind::kGenerator ? DType::kInt64 : dtype;
}

// The type that a pointwise op yields, before it is converted to the output's.
inline DType result_dtype(Op op, DType dtype) {
  return info(op).typing == Typing::kBool ? DType::kBool : dtype;
}

// Calls are encoded as words, which are quick to append, hash and compare: a
// header, then each input, then the output. Equal words mean equal calls.
using Key = std::vector<int64_t>;

void encode_header(Op op, DType dtype, const Attributes& attributes,
                   size_t input_count, Key& key);
void encode_type(DType dtype, bool is_scalar, const Layout& layout, Key& key);
void encode(const OpSpec& spec, Key& key);

// Reads one call and moves `cursor` past it.
OpSpec decode(const int64_t*& cursor);

}  // namespace tandem::internal
