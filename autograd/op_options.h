// The optional arguments of Tensor's methods and of the factories, under
// PyTorch's keywords: x.sort(1, {.descending = true}).
#pragma once

#include <cstdint>
#include <optional>

#include "tensor/device.h"
#include "tensor/dtype.h"
#include "tensor/generator.h"
#include "tensor/scalar.h"

namespace tandem {

struct TensorOptions {
  std::optional<DType> dtype;
  std::optional<Device> device;
  bool requires_grad = false;
  GeneratorRef generator;  // For the random factories.
};

struct AddOptions {
  std::optional<Scalar> alpha;  // Multiplies the other operand.
};

struct AddcOptions {
  Scalar value = 1;
};

// By default, infinities become the largest finite numbers.
struct NanToNumOptions {
  double nan = 0;
  std::optional<double> posinf, neginf;
};

struct VarOptions {
  double correction = 1;  // What to take from the count: 0 for a biased result.
  bool keepdim = false;
};

struct SoftmaxOptions {
  std::optional<DType> dtype;  // The input is converted to it first.
};

struct SortOptions {
  bool descending = false;
  bool stable = false;  // It is stable either way.
};

struct TopkOptions {
  bool largest = true;
  bool sorted = true;  // It is sorted either way.
};

struct DiagonalOptions {
  int64_t offset = 0;  // Above the main diagonal.
  int64_t dim1 = 0;
  int64_t dim2 = 1;
};

}  // namespace tandem
