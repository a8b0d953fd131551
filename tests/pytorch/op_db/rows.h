// The table from the names in PyTorch's op_db to Tandem's public calls.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "tests/pytorch/op_db/arguments.h"

namespace tandem::op_db {

struct Results {
  // NOLINTBEGIN(google-explicit-constructor)
  Results(const Tensor& x) : tensors{x} {}
  Results(const Extrema& pair) : tensors{pair.values, pair.indices} {}
  Results(Tensors all) : tensors(std::move(all)) {}
  // NOLINTEND(google-explicit-constructor)

  Tensors tensors;
};

struct Row {
  // With a further "_", it is the in-place variant of that entry.
  const char* name;
  // PyTorch's parameters, in Python. A sample that sets one which `call` does
  // not read, or one that is not listed, counts as not expressible.
  std::string parameters;
  Results (*call)(Arguments&);
};

#define CALL(...) [](Arguments& a) -> Results { return __VA_ARGS__; }

std::vector<Row> tensor_rows();
std::vector<Row> nn_rows();

}  // namespace tandem::op_db
