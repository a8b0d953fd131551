#include "compiler/backward/fused_node.h"

#include <utility>

#include "compiler/record/compiled_function.h"

namespace tandem::internal::compiler {

FusedNode::FusedNode(std::shared_ptr<Region> region, const SurvivingTape& tape,
                     const Boundary& boundary)
    : region_(std::move(region)) {
  for (const Boundary::Output& output : boundary.outputs) {
    std::vector<Input>& reached = reached_[tape.members[output.member].get()];
    for (int input : output.inputs) {
      reached.push_back(tape.inputs[input]);
    }
  }
}

const std::vector<NodeGroup::Input>* FusedNode::inputs_reached(
    const Node& member) const {
  const auto found = reached_.find(&member);
  return found != reached_.end() ? &found->second : nullptr;
}

void FusedNode::run(absl::FunctionRef<void()> share) {
  region_->backward_pass(share);
}

}  // namespace tandem::internal::compiler
