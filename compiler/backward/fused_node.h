// The history of a compiled call, as a single node to the engine.
//
// It has an edge to each input that is not detached, and a cached backward plan
// for each pattern of outputs with a gradient and inputs wanted. So of two
// losses that a call returns, each gets a plan of its own. It owns neither the
// ops inside nor their saved values. The outputs do, as they would eagerly,
// which is why one output can be differentiated, or dropped, without disturbing
// another.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "autograd/tape/node_group.h"
#include "compiler/backward/tape_form.h"
#include "compiler/record/excerpt.h"

namespace tandem::internal::compiler {

class CompiledFunction;

// The cached backward graph for one set of output gradients and wanted inputs.
struct BackwardPlan {
  // Where the new total of an input's gradient comes from. A rule such as add's
  // hands on the very tensor that it got, so slots may share one.
  struct Slot {
    enum class From : uint8_t { kResult, kGiven, kEarlierSlot };

    int input;
    From from;
    int index;
  };

  size_t bytes() const;

  int64_t form;              // Its serial.
  std::vector<int> outputs;  // The members that had a gradient.
  Excerpt excerpt;
  std::vector<Slot> slots;  // In the order that gradients first reached them.
  std::vector<int> ran;     // The members whose rules it stands for.
  std::vector<int> recomputed;  // Which of their recomputations those ran.
};

class FusedNode final : public NodeGroup {
 public:
  static constexpr const char* kWork = "Backward passes";  // See SpliceOutcome.

  FusedNode(std::shared_ptr<CompiledFunction> compiled,
            std::shared_ptr<const TapeForm> form, const LiveTape& tape);

  std::optional<RecycledVector<ResultRef>> inputs_reached(
      const Node& member) const override;
  void run(BackwardContext& pass) override;

 private:
  class Crossing;

  std::shared_ptr<CompiledFunction> compiled_;
  std::shared_ptr<const TapeForm> form_;
  uint64_t first_sequence_;
  // Only those that a live output reaches can be trusted to exist.
  RecycledVector<Node*> members_;
  RecycledVector<ResultRef> edges_;  // By input, and null if that is detached.
};

}  // namespace tandem::internal::compiler
