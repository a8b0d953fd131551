// Prints a sweep as CUDA. Sizes and strides are the kernel's arguments, so
// sweeps that differ only in those share their source, and a new batch size
// compiles nothing.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "cuda/codegen/sweeps.h"
#include "cuda/codegen/tiling.h"
#include "tensor/ir/op_spec.h"

namespace tandem::internal::cuda {

struct PrintedKernel {
  // An argument that is known only at run time.
  struct LateArgument {
    size_t argument;
    int operand;
    int64_t scalar_bytes;  // 0 for a pointer.
    bool writes;
  };

  // Fills in the late arguments. This kernel's start at `first` in the
  // launch's.
  void bind(std::span<void* const> pointers, KernelLaunch& launch,
            size_t first = 0) const;

  std::string source;  // It follows the prelude.
  KernelArguments arguments;
  std::vector<LateArgument> late_arguments;
};

// If the tiling splits, reduction i goes to pointer `first_partial + i`. With
// `combines`, the last block to finish adds those up; otherwise another launch
// must.
PrintedKernel print_kernel(const Sweep& sweep, const Tiling& tiling,
                           int first_partial, bool combines = false);

// For a shared launch: `run(a, block)` in place of `kernel(a)`. Each block does
// `share` of the kept trips.
PrintedKernel print_stage(const Sweep& sweep, const Tiling& tiling,
                          int64_t share);

}  // namespace tandem::internal::cuda
