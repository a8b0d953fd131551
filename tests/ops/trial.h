// A trial is one case of a sample, with numbers drawn for its inputs.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tandem.h"
#include "tests/ops/samples.h"
#include "tests/ops/values.h"

namespace tandem::test {

struct Trial {
  const Sample* sample;
  std::string name;
  std::function<Tensor(const Tensors&)> op;
  std::vector<Values> inputs;
  std::vector<size_t> variables;  // The inputs that take a gradient.
  Values upstream;                // The gradient given to the result.
  bool smooth = true;             // False if inputs sit on kinks.
};

// The same numbers on every call.
std::vector<Trial> trials_of(const Sample& sample);

// The trial whose op is `trial`'s backward pass: from the inputs and the
// upstream gradient to all the variables' gradients, end to end. What checks a
// trial's gradients thus checks second derivatives too.
Trial backward_of(const Trial& trial);

// The trial with numbers that the type holds exactly.
Trial rounded_to(DType floating, Trial trial);

// A trial's numbers as tensors.
struct Operands {
  Tensors inputs;
  Tensor upstream;
};
Operands operands_of(const Trial& trial, DType floating, Device device);

// `result` followed by each variable's gradient, which may be undefined.
Tensors with_gradients(const Trial& trial, const Operands& operands,
                       const Tensor& result, bool create_graph = false);
Tensors evaluate(const Trial& trial, const Operands& operands);

}  // namespace tandem::test
