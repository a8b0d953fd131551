// Prints a sweep as CUDA. Sizes and strides are the kernel's arguments, so
// sweeps that differ only in those share their source, and a new batch size
// compiles nothing.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "cuda/codegen/tiling.h"
#include "tensor/ir/kernel.h"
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

// Splits a kernel into *sweeps*, each of which is one launch. Threads are laid
// out to suit the loops that a kernel reduces. So a kernel that reduces in
// several ways runs as several sweeps over its inputs.

// A kernel whose reductions all reduce the same loops.
struct Sweep {
  Kernel kernel;
  // For each input and then each output, which of the run's pointers it takes.
  // An index takes none, and has -1.
  std::vector<int> operands;
  std::vector<DType> stored;  // The type of each output.
};

// Plain stores go with the last sweep, since they may overwrite an input.
std::vector<Sweep> split_into_sweeps(const Kernel& kernel);

// The type that a reduction of `dtype` accumulates in.
inline DType total_dtype(DType dtype) {
  return is_floating(dtype) ? DType::kFloat64 : DType::kInt64;
}

// Combines the partial results, each [splits, results], that `sweep` leaves
// when several blocks share a reduction. Partial result i is pointer `first +
// i`.
Sweep combining_sweep(const Sweep& sweep, int64_t splits, int64_t results,
                      int first);

}  // namespace tandem::internal::cuda
