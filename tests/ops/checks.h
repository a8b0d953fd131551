// What must hold for every trial, on any device. Each check describes the first
// thing that it finds wrong, and returns an empty string if there is none.
#pragma once

#include <string>

#include "tests/ops/trial.h"

namespace tandem::test {

// The result has the sample's type and values, and the inputs are unchanged.
// Not for a backward_of(), which has no truth of its own.
std::string check_values(const Trial& trial, Device device);

// The float64 gradients agree with finite differences, if the trial is smooth.
std::string check_gradients(const Trial& trial, Device device);

// float32, which has kernels of its own, agrees with float64.
std::string check_float32(const Trial& trial, Device device);

// In a half type, the result has the sample's type and values, and the
// gradients are float64's, all within that type's rounding. compile() changes
// nothing.
std::string check_float16(const Trial& trial, Device device);
std::string check_bfloat16(const Trial& trial, Device device);

// The result and the gradients do not depend on strides and offsets.
std::string check_layouts(const Trial& trial, Device device);

// Nor on compile(), with the backward pass inside the region or outside.
std::string check_compiled(const Trial& trial, Device device);

}  // namespace tandem::test
