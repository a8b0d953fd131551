// How a compiler takes part in autograd without autograd knowing about fusion:
// it watches the tape grow, and afterwards puts the new nodes in a group.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "absl/functional/function_ref.h"
#include "autograd/tape/node.h"
#include "tensor/runtime/thread_state.h"

namespace tandem::internal {

// A result of a node. It does not own the node.
struct ResultRef {
  Node* node;
  int index;
};

// A backward pass, as a group sees it. The group either has the engine `walk`
// its members, or does the same work by other means and calls `skip`.
class BackwardContext {
 public:
  // A member that the pass has brought gradients to, one for each result.
  struct Arrival {
    Node* node;
    std::span<const Tensor> gradients;
  };

  virtual ~BackwardContext() = default;

  // Why this pass must walk, whatever the group holds, or null.
  virtual const char* obstacle() const = 0;

  // The gradients that wait at nodes no older than `sequence`, newest first.
  virtual RecycledVector<Arrival> arrivals(uint64_t sequence) const = 0;

  // Whether the pass has a use for a gradient of this result, and the sum of
  // those that it has been sent so far, which may be undefined.
  virtual bool wants(ResultRef input) = 0;
  virtual const Tensor& total(ResultRef input) const = 0;

  // Runs the rule of each member that gets a gradient, and calls `after` when
  // that rule's results have been sent on. It stops before a hook.
  virtual void walk(absl::FunctionRef<void(const Node&)> after) = 0;

  // In place of `walk`: sets a total, frees what a member saved if the pass
  // frees at all, and last of all drops the arrivals.
  virtual void set_total(ResultRef input, Tensor total) = 0;
  virtual void release(Node& member) = 0;
  virtual void skip(size_t arrivals) = 0;
};

// Nodes that the engine treats as one. Members own their group, not the other
// way round, and each still owns its saved tensors, version checks and hooks.
class NodeGroup {
 public:
  virtual ~NodeGroup() = default;

  // Everything outside that a gradient entering at `member` can arrive at, if
  // the group can tell at once.
  virtual std::optional<RecycledVector<ResultRef>> inputs_reached(
      const Node& member) const = 0;

  // Does the group's part of the pass. If it throws after that, it was the ops
  // that failed.
  virtual void run(BackwardContext& pass) = 0;
};

class TapeWatcher {
 public:
  virtual ~TapeWatcher() = default;

  virtual void on_node(const std::shared_ptr<Node>& node) = 0;

  // A tensor with this history is being used, if only to be detached.
  virtual void on_use(const Edge& history) = 0;

  // A backward pass starts, and later comes to nodes that are in no group.
  virtual void on_backward(bool /*create_graph*/) {}
  virtual void on_ungrouped(const char* /*obstacle*/) {}
};

}  // namespace tandem::internal
