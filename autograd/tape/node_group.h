// How a compiler takes part in autograd without autograd knowing about fusion:
// it watches the tape grow, and afterwards puts the new nodes in a group.
#pragma once

#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "autograd/tape/node.h"

namespace tandem::internal {

// Nodes that the engine treats as one. Members own their group, not the other
// way round, and each still owns its saved tensors, version checks and hooks.
class NodeGroup {
 public:
  // A result of a node outside the group. Whoever reaches it keeps it alive.
  struct Input {
    Node* node;
    int index;
  };

  virtual ~NodeGroup() = default;

  // Everything outside that a gradient entering at `member` can arrive at, or
  // null if that member is not one of the group's outputs.
  virtual const std::vector<Input>* inputs_reached(
      const Node& member) const = 0;

  // Runs `share`, the group's part of a backward pass, in which the engine goes
  // through the members that have a gradient.
  virtual void run(absl::FunctionRef<void()> share) = 0;
};

class TapeWatcher {
 public:
  virtual ~TapeWatcher() = default;

  virtual void on_node(const std::shared_ptr<Node>& node) = 0;

  // A tensor with this history is being used, if only to be detached.
  virtual void on_use(const Edge& history) = 0;
};

TapeWatcher* current_watcher();

// Makes `watcher` this thread's for a scope.
class WatcherScope {
 public:
  [[nodiscard]] explicit WatcherScope(TapeWatcher* watcher);
  WatcherScope(const WatcherScope&) = delete;
  WatcherScope& operator=(const WatcherScope&) = delete;
  ~WatcherScope();

 private:
  TapeWatcher* previous_;
};

}  // namespace tandem::internal
