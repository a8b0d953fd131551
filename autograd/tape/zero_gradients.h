// The special case of the backward pass for ops of zero curvature, such as relu
// (see with_zero_curvature() in autograd/function.h).
//
// PyTorch's gradient of such an op depends on the op's input, with a derivative
// of zero. So its second backward pass runs zeros through all that lies behind
// the op. Tandem comes to the same gradients without computing its way there.
#pragma once

#include <span>

#include "absl/functional/function_ref.h"
#include "autograd/tape/grad_targets.h"
#include "autograd/tape/node.h"

namespace tandem::internal {

// Under create_graph, makes the gradients of the node's results depend on those
// results, through an edge that is a Node::zero_input().
void tie_to_results(Node& node, std::span<Tensor> gradients);

// Gives zeros to each leaf, retained gradient and target behind `edges` that
// has no gradient. `total_of` finds a leaf's, and `release` is called on each
// op on the way, as if it had run. That may add to `edges`.
void send_zeros(RecycledVector<Edge>& edges, GradTargets* targets,
                absl::FunctionRef<Tensor&(Node& leaf)> total_of,
                absl::FunctionRef<void(Node&)> release);

}  // namespace tandem::internal
