// Python's values, as they cross the pipe. wire.py describes the format.
#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "tandem.h"

namespace tandem::op_db {

struct Value {
  std::string kind;  // As on the wire: "none", "int", "tensor" and so on.
  Scalar number = 0;
  std::string text;
  Tensor tensor;
  std::vector<Value> items;  // Of a list, or the three parts of a slice.
};

DType dtype_named(const std::string& name);

// Appends each tensor that requires grad to `variables`.
Value read_value(std::istream& in, Tensors& variables);

void write_text(std::ostream& out, const std::string& text);
void write_tensors(std::ostream& out, const Tensors& tensors);

}  // namespace tandem::op_db
