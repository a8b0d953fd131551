// Convolution and its two gradients.
#pragma once

#include <memory>

#include "tensor/backend.h"
#include "tensor/cpu/sliding.h"

namespace tandem::internal::cpu {

// Chooses an algorithm from the shapes and the type alone, never by timing, so
// that results repeat.
std::unique_ptr<Executable> prepare_conv(const Call& call);

// The three routines relate the same three arrays, and differ in which one they
// compute.
struct ConvProblem {
  explicit ConvProblem(const Call& call);

  Op op;
  DType dtype;
  int input, weight, output;  // Positions among the operands.
  Sliding sliding;
};

// oneDNN's direct convolution; float32 only.
std::unique_ptr<Executable> prepare_direct_conv(const ConvProblem& problem);

// Copies each window into a row of a matrix, and multiplies.
std::unique_ptr<Executable> prepare_unfolded_conv(const ConvProblem& problem);

}  // namespace tandem::internal::cpu
