// How an optimizer shares its state out among processes. Each keeps the state
// of one part of every parameter, and updates that part.
#pragma once

#include <span>

#include "autograd/tensor.h"

namespace tandem::internal {

class Partition {
 public:
  virtual ~Partition() = default;

  // This process's elements of `whole`, as a vector. It may be a view.
  virtual Tensor part_of(const Tensor& whole) const = 0;

  // Fills each of `wholes` from all processes' `parts`. They must all call it.
  virtual void join(std::span<const Tensor> parts,
                    std::span<const Tensor> wholes) const = 0;
};

}  // namespace tandem::internal
