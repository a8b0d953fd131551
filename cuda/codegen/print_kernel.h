// Prints a sweep as CUDA. Sizes and strides are the kernel's arguments, so
// sweeps that differ only in those share their source, and a new batch size
// compiles nothing.
#pragma once

#include <map>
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

  // Fills in the late arguments. This kernel's arguments start at index `first`
  // of `launch.arguments`.
  void bind(std::span<void* const> pointers, KernelLaunch& launch,
            size_t first = 0) const;

  std::string source;  // To be appended to kPrelude.
  KernelArguments arguments;
  std::vector<LateArgument> late_arguments;
};

// If the tiling splits reductions across blocks, reduction i writes its partial
// results to pointer `first_partial + i`. With `combines`, the last block to
// finish reduces them; otherwise a second launch must (see combining_sweep).
PrintedKernel print_kernel(const Sweep& sweep, const Tiling& tiling,
                           int first_partial, bool combines = false);

// A block's rows of an operand that never leaves the chip. They lie in shared
// memory, from byte `start` on.
struct SharedSlice {
  int64_t start, elements;
};
using OnChip = std::map<int, SharedSlice>;  // By the number of the pointer.

// Prints a device function `run(a, block, shared memory)` for a shared launch,
// in place of `kernel(a)`. Each block handles `share` of the `kept_trips`.
PrintedKernel print_stage(const Sweep& sweep, const Tiling& tiling,
                          int64_t share, const OnChip& on_chip);

}  // namespace tandem::internal::cuda
