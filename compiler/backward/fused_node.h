// The history of one compiled call, as a single node to the engine.
//
// It has a boundary, so that the engine can tell from outside whether a
// backward pass needs it. It records the gradient rules of the ops inside, and
// runs them as a fused plan: so of two losses that a call returns, each gets a
// backward plan of its own. It owns neither the ops inside nor their saved
// values. The outputs do, as they would eagerly, which is why one output can be
// differentiated, or dropped, without disturbing another.
#pragma once

#include <memory>
#include <vector>

#include "autograd/tape/node_group.h"
#include "compiler/backward/detach_none_gradients.h"
#include "compiler/backward/tape_log.h"
#include "tensor/runtime/hash_map.h"

namespace tandem::internal::compiler {

class CompiledFunction;

class FusedNode final : public NodeGroup {
 public:
  FusedNode(std::shared_ptr<CompiledFunction> compiled,
            const SurvivingTape& tape, const Boundary& boundary);

  const std::vector<Input>* inputs_reached(const Node& member) const override;
  void run(absl::FunctionRef<void()> share) override;

 private:
  std::shared_ptr<CompiledFunction> compiled_;
  HashMap<const Node*, std::vector<Input>> reached_;
};

}  // namespace tandem::internal::compiler
