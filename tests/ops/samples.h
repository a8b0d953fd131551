// The table of op samples, which drives every test of the ops' results.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tandem.h"
#include "tests/ops/values.h"

namespace tandem::test {

enum class Draw {
  kAny,       // Distinct, between -1.5 and 2.5.
  kPositive,  // Distinct, between 0.5 and 2.5.
  kUnit,      // Distinct, between 0 and 1.
  kTied,      // -1, 0 and 1, which sit on the ops' kinks.
  kConstant,  // As kPositive, but it takes no gradient.
  kMask,      // bool.
  kLabel,     // int64, from 0 to 2.
};

struct Input {
  Shape shape;
  Draw draw = Draw::kAny;
};

using Case = std::vector<Input>;

struct Sample {
  // The same op for PyTorch, as a Python expression of the inputs a, b, c...
  const char* python;
  std::vector<Case> cases;
  Tensor (*op)(const std::vector<Tensor>&);
  Values (*truth)(const std::vector<Values>&);
  std::optional<DType> dtype;  // The result's, if not the inputs' float type.
};

const std::vector<Sample>& samples();

}  // namespace tandem::test
