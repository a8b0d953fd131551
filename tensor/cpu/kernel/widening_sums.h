// Lets a float64 sum of float32 values, or of their squares, read them as they
// are. Batch norm's moments are such sums. That changes no bit, since float32
// is summed in double anyway.
#pragma once

#include <optional>
#include <vector>

#include "tensor/cpu/kernel/reduction.h"
#include "tensor/ir/kernel.h"

namespace tandem::internal::cpu {

struct WideningSums {
  // Those outputs name the float32 value, and what led from there is gone.
  Kernel kernel;
  std::vector<std::optional<Reduction>> reductions;  // For each output.
};

// Nothing if the kernel has no such sum.
std::optional<WideningSums> find_widening_sums(const Kernel& kernel);

}  // namespace tandem::internal::cpu
