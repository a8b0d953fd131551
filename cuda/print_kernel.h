// Prints a sweep as CUDA. Sizes and strides are the kernel's arguments, so
// sweeps that differ only in those share their source, and a new batch size
// compiles nothing.
#pragma once

#include <string>
#include <vector>

#include "cuda/sweeps.h"
#include "cuda/tiling.h"
#include "tensor/ir/op_spec.h"

namespace tandem::internal::cuda {

struct PrintedKernel {
  // An argument that is known only at run time.
  struct Slot {
    size_t argument;
    int operand;
    int64_t scalar_bytes;  // 0 for a pointer.
    bool writes;
  };

  std::string source;  // It follows the prelude.
  KernelArguments arguments;
  std::vector<Slot> slots;
};

// If the tiling splits, reduction i goes to pointer `first_partial + i`.
PrintedKernel print_kernel(const Sweep& sweep, const Tiling& tiling,
                           int first_partial);

}  // namespace tandem::internal::cuda
