// A convolution as cuDNN's manual defines it, read from an operation
// descriptor.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "tensor/ir/op_spec.h"
#include "tests/cuda/emulator/attributes.h"

namespace tandem::internal::cuda::emulator {

struct Convolution {
  struct Tensor {
    Layout layout;
    int64_t identifier, alignment;
  };
  enum Role { kX, kW, kY };

  // Ends the process if cuDNN would reject or misread the operation.
  explicit Convolution(const Attributes& operation);

  // `pointers` are device addresses, by role.
  void run(const Context& context, const std::array<void*, 3>& pointers,
           bool tf32) const;
  std::vector<Operand> operands(const std::array<void*, 3>& pointers) const;

  OpSpec as_spec() const;

  Role written;
  DType dtype;
  std::array<Tensor, 3> tensors;
  Window window;
  double alpha, beta;
};

}  // namespace tandem::internal::cuda::emulator
