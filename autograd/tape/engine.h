// The backward pass.
//
// Nodes that have received a gradient wait in a queue, and the newest runs
// next. Edges only lead to older nodes, so by then it has all of its gradient,
// and no dependency counts are needed. A node that receives none is neither run
// nor freed: an absent gradient never turns into a zero. Only second
// derivatives that are zeros in PyTorch do; see zero_gradients.h.
//
// Leaves come last, unless they are watched (leaf_watcher.h), and always
// outside any group's recording: threads share parameters, and one must never
// find another's gradient still pending.
#pragma once

#include <span>

#include "autograd/tape/grad_targets.h"
#include "autograd/tape/node.h"

namespace tandem::internal {

struct Root {
  Edge edge;
  Tensor gradient;
};

struct PassOptions {
  bool retain_graph;
  bool create_graph;
};

// With `targets`, computes their gradients. Without, accumulates into every
// leaf that the roots reach.
void run_backward(std::span<Root> roots, GradTargets* targets,
                  PassOptions options);

}  // namespace tandem::internal
