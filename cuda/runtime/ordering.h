// Which of a graph's launches must wait for which.
//
// A small kernel leaves most of a GPU idle, and a chain of them spends its time
// between kernels. So a graph keeps only the order that memory demands, and the
// rest overlap: a layer's two gradients, or the updates of all the parameters.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "cuda/runtime/launch.h"

namespace tandem::internal::cuda {

// For each launch, some earlier ones, by their positions.
using Predecessors = std::vector<absl::InlinedVector<int, 4>>;

// A read follows the last write to its block of memory, and a write follows the
// reads since then too. `block_of` names the block that an address lies in.
Predecessors find_hazards(std::span<const Launch> launches,
                          absl::FunctionRef<const void*(const void*)> block_of);

// Deals the launches into a few *lanes*, each a chain, with edges between them.
// What a launch follows is then one number for each lane (a vector clock), so
// all of this takes linear time.
class Ordering {
 public:
  static constexpr int kMaxLanes = 32;

  Ordering() = default;
  Ordering(const Predecessors& hazards, int lanes);

  // They imply every hazard, and seldom each other.
  const Predecessors& edges() const { return edges_; }

  // Whether they imply these hazards too, which are those of other addresses.
  bool implies(const Predecessors& hazards) const;

 private:
  // For each lane, the last launch in it that comes no later, or -1.
  using Clock = std::array<int, kMaxLanes>;

  bool follows(int later, int earlier) const {
    return clocks_[later][lanes_[earlier]] >= earlier;
  }
  void add_edge(int later, int earlier);

  Predecessors edges_;
  std::vector<int> lanes_;
  std::vector<Clock> clocks_;
};

}  // namespace tandem::internal::cuda
