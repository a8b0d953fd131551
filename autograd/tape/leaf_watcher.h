// Tells other code, during a backward pass, that some leaves have their whole
// gradient. Data-parallel training sends those while the pass goes on.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "autograd/tape/node.h"

namespace tandem::internal {

class LeafWatcher {
 public:
  virtual ~LeafWatcher() = default;

  // The leaves, in groups that are expected to be complete in this order.
  virtual const std::vector<Tensors>& stages() const = 0;

  // The pass has accumulated into this stage and the earlier ones. It reports
  // the first few stages or none, and never the last. Hooks and nested passes
  // may still change their gradients.
  virtual void on_stage(size_t stage) = 0;

  virtual void on_end() = 0;  // Not if the pass throws.
};

// Attaches `watcher` to the next pass that accumulates into any of its leaves,
// on whichever thread.
void watch_next_pass(const std::shared_ptr<LeafWatcher>& watcher);

// The watchers of one pass. Those of a nested pass join the outermost one's.
class Watchers {
 public:
  // Where the engine stops, accumulates into `leaves`, and calls on_stage().
  struct Pause {
    uint64_t sequence;       // Before the first node that is older than this.
    const NodeGroup* group;  // That of the last node to use the leaves.
    std::vector<const Node*> leaves;
    LeafWatcher* watcher;
    size_t stage;
  };

  static bool any_waiting();

  // Takes the waiting watchers whose leaves lie behind `starts`.
  explicit Watchers(std::vector<const Node*> starts);
  Watchers(const Watchers&) = delete;
  Watchers& operator=(const Watchers&) = delete;
  ~Watchers();

  void end();

  std::deque<Pause> pauses;  // In the order of the pass.

 private:
  std::vector<std::shared_ptr<LeafWatcher>> taken_;
};

}  // namespace tandem::internal
