#include "compiler/backward/fused_node.h"

#include <utility>

#include "compiler/record/compiled_function.h"

namespace tandem::internal::compiler {

FusedNode::FusedNode(std::shared_ptr<CompiledFunction> compiled,
                     const SurvivingTape& tape, const Boundary& boundary)
    : compiled_(std::move(compiled)) {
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
  compiled_->backward_pass(share);
}

}  // namespace tandem::internal::compiler
