// Splits a kernel into *sweeps*, each of which is one launch. Threads are laid
// out to suit the loops that a kernel reduces. So a kernel that reduces in
// several ways runs as several sweeps over its inputs.
#pragma once

#include <vector>

#include "tensor/ir/kernel.h"

namespace tandem::internal::cuda {

// A kernel whose reductions all reduce the same loops.
struct Sweep {
  Kernel kernel;
  // For each input and then each output, its position in the pointers passed to
  // `run`. A Source::kIndex input has no pointer, and gets -1.
  std::vector<int> operands;
  std::vector<DType> stored;  // The type of each output.
};

// Plain stores go with the last sweep, since they may overwrite an input.
std::vector<Sweep> split_into_sweeps(const Kernel& kernel);

// The type that a reduction of `dtype` accumulates in.
inline DType total_dtype(DType dtype) {
  return is_floating(dtype) ? dtype : DType::kInt64;
}

// Returns the sweep that reduces the partial results, each [splits, results],
// that `sweep` writes when a reduction is split across blocks. Partial result i
// is pointer `first + i`.
Sweep combining_sweep(const Sweep& sweep, int64_t splits, int64_t results,
                      int first);

}  // namespace tandem::internal::cuda
