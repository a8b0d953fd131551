// What the tests that every rank runs have in common. mpirun_test.sh starts
// them.
#pragma once

#include "nn/distributed/distributed.h"
#include "tests/ops/expect.h"

namespace tandem::distributed {

using test::fails_with;
using test::holds;

// Its buckets are of 256 bytes, so that there are several.
inline const World* world = nullptr;

inline std::vector<double> values_of(const Tensors& tensors) {
  Tensors parts;
  for (const Tensor& tensor : tensors) {
    parts.push_back(tensor.detach().flatten().to(DType::kFloat64));
  }
  return cat(parts).to_vector<double>();
}

inline testing::AssertionResult same(const Tensors& a, const Tensors& b,
                                     double tolerance = 0) {
  const std::vector<double> values = values_of(a);
  return holds(tensor(values, {std::ssize(values)}, {DType::kFloat64}),
               values_of(b), tolerance);
}

inline Tensors gradients_of(const Tensors& parameters) {
  Tensors gradients;
  for (const Tensor& parameter : parameters) {
    gradients.push_back(parameter.grad());
  }
  return gradients;
}

// Bit for bit, with what rank 0 has.
inline testing::AssertionResult same_everywhere(const Tensor& x) {
  return same({x}, {world->broadcast({{"x", x}}).at("x")});
}

}  // namespace tandem::distributed
