// None-gradient detachment: finds the boundary of the history that a compiled
// call leaves. The code that the call runs is its *region*.
//
// A region may use a tensor that requires grad without any of its outputs being
// differentiable in it, as a discriminator uses `fake.detach()`. That input's
// gradient is statically None. A fused node with an edge to it would lead a
// backward pass into history that is none of its business, and perhaps freed.
// This function looks at edges alone, so leaves and results are treated alike.
#pragma once

#include <span>
#include <vector>

#include "tensor/runtime/recycled.h"

namespace tandem::internal::compiler {

// Tape nodes of one region, oldest first, as plain numbers.
struct TapeSlice {
  struct Member {
    std::vector<int> members;  // Earlier ones that it has an edge to.
    std::vector<int> inputs;   // Inputs of the region that it has an edge to.
  };

  std::vector<Member> members;
};

// What gradients that enter at some outputs can reach. Every input that is not
// listed is detached.
struct Boundary {
  RecycledVector<int> members;  // The newest first.
  RecycledVector<int> inputs;   // In order.
};

// Given all of a region's outputs, the inputs are the FusedNode's edges. Given
// those that have a gradient in one backward pass, they are its plan's slots.
// The time that it takes depends only on what is reached.
Boundary detach_none_gradients(const TapeSlice& tape,
                               std::span<const int> outputs);

}  // namespace tandem::internal::compiler
