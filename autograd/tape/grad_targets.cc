#include "autograd/tape/grad_targets.h"

#include <algorithm>

#include "autograd/tape/node_group.h"

namespace tandem::internal {

GradTargets::GradTargets(std::vector<Edge> edges) : edges_(std::move(edges)) {
  for (const auto& [node, index] : edges_) {
    gradients_[{node.get(), index}] = Tensor();
    if (node->group != nullptr) {
      has_target_[node->group.get()] = true;
    } else if (!node->is_leaf()) {
      ungrouped_.push_back(node.get());
    }
    oldest_ = std::min(oldest_, node->sequence);
  }
}

bool GradTargets::has_target_in(const NodeGroup& group) {
  const auto [entry, is_new] = has_target_.try_emplace(&group);
  if (is_new) {
    entry->second = std::ranges::any_of(ungrouped_, [&](const Node* target) {
      return target->group.get() == &group;
    });
  }
  return entry->second;
}

// A group with no target inside is crossed at once, from its outputs to its
// inputs.
std::vector<GradTargets::Key> GradTargets::successors(const Node& node) {
  std::vector<Key> keys;
  if (node.sequence <= oldest_) {
    return keys;
  }
  if (node.group != nullptr && !has_target_in(*node.group)) {
    if (const auto reached = node.group->inputs_reached(node)) {
      for (const ResultRef& input : *reached) {
        keys.emplace_back(input.node, input.index);
      }
      return keys;
    }
  }
  for (const Edge& edge : node.inputs) {
    if (edge) {
      keys.emplace_back(edge.node.get(), edge.index);
    }
  }
  return keys;
}

// A depth-first search with its own stack, since tapes can be very long.
bool GradTargets::leads_to_target(const Node& start) {
  struct Frame {
    const Node* node;
    std::vector<Key> unexplored;
  };
  std::vector<Frame> stack;
  if (!leads_.contains(&start)) {
    stack.push_back({&start, successors(start)});
  }
  while (!stack.empty()) {
    Frame& frame = stack.back();
    if (frame.unexplored.empty()) {
      leads_[frame.node] = false;
      stack.pop_back();
      continue;
    }
    const Key next = frame.unexplored.back();
    const auto known = leads_.find(next.first);
    if (gradients_.contains(next) || (known != leads_.end() && known->second)) {
      leads_[frame.node] = true;
      stack.pop_back();
    } else if (known != leads_.end()) {
      frame.unexplored.pop_back();
    } else {
      stack.push_back({next.first, successors(*next.first)});
    }
  }
  return leads_[&start];
}

void GradTargets::offer(const Node& node, int index, const Tensor& gradient) {
  if (auto found = gradients_.find({&node, index}); found != gradients_.end()) {
    found->second = gradient;
  }
}

std::vector<Tensor> GradTargets::gradients() const {
  std::vector<Tensor> result;
  result.reserve(edges_.size());
  for (const auto& [node, index] : edges_) {
    result.push_back(gradients_.at({node.get(), index}));
  }
  return result;
}

}  // namespace tandem::internal
