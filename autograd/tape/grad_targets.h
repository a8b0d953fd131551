// The tensors whose gradients `grad` was asked for, and which nodes lead to
// them. The backward pass runs and frees those nodes only.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "autograd/tape/node.h"
#include "tensor/runtime/hash_map.h"

namespace tandem::internal {

class GradTargets {
 public:
  explicit GradTargets(std::vector<Edge> edges);

  // Whether a gradient sent to this result is a target's or can become one.
  bool wants(const Node& node, int index) {
    return gradients_.contains({&node, index}) || leads_to_target(node);
  }

  // Whether a target lies behind the node's inputs.
  bool leads_to_target(const Node& start);

  bool has_target_in(const NodeGroup& group);

  // Whether this result is a target that has no gradient yet.
  bool awaits(const Node& node, int index) const {
    const auto found = gradients_.find({&node, index});
    return found != gradients_.end() && !found->second.defined();
  }

  // Keeps the gradient if this result is a target.
  void offer(const Node& node, int index, const Tensor& gradient);

  std::vector<Tensor> gradients() const;  // In the order of the edges.

 private:
  using Key = std::pair<const Node*, int>;

  std::vector<Key> successors(const Node& node);

  std::vector<Edge> edges_;
  uint64_t oldest_ = UINT64_MAX;
  HashMap<Key, Tensor> gradients_;
  HashMap<const NodeGroup*, bool> has_target_;
  std::vector<const Node*> ungrouped_;  // Targets that may yet join a group.
  HashMap<const Node*, bool> leads_;
};

}  // namespace tandem::internal
