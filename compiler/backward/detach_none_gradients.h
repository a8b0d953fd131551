// None-gradient detachment: finds the boundary of the history that a compiled
// call leaves. The code that the call runs is its *region*.
//
// A region may use a tensor that requires grad without any of its outputs being
// differentiable in it, as a discriminator uses `fake.detach()`. That input's
// gradient is statically None. A fused node with an edge to it would lead a
// backward pass into history that is none of its business, and perhaps freed.
// This function looks at edges alone, so leaves and results are treated alike.
#pragma once

#include <cstddef>
#include <vector>

namespace tandem::internal::compiler {

// The tape nodes that outlive a region, oldest first, as plain numbers.
struct TapeSlice {
  struct Member {
    std::vector<int> members;  // Earlier ones that it has an edge to.
    std::vector<int> inputs;   // Inputs of the region that it has an edge to.
    bool is_output = false;    // Something outside the slice holds it.
  };

  std::vector<Member> members;
  int input_count = 0;
};

struct Boundary {
  // Listing what every output reaches could take quadratic time, so only this
  // many are listed, newest first. The engine walks the others node by node.
  static constexpr size_t kMaxOutputs = 64;

  struct Output {
    int member;
    std::vector<int> inputs;  // Those that a gradient from it can reach.
  };

  std::vector<Output> outputs;
  int unlisted_outputs = 0;
  std::vector<int> detached;  // Inputs that no output reaches.
};

Boundary detach_none_gradients(const TapeSlice& tape);

}  // namespace tandem::internal::compiler
