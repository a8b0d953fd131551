// The rule for fusing: decides which nodes share a kernel, in one scan of the
// graph.
//
// A group stays *open* until something outside it reads one of its results. A
// node joins the open groups whose results it reads element for element, and
// closes the others that it reads. So `(x * 2).exp().sum()` is one kernel, and
// an op that reads the sum starts another. An open group has no readers, so
// merging two can never make a cycle, and a group can run where its last node
// stood.
#pragma once

#include <optional>
#include <vector>

#include "compiler/graph.h"
#include "tensor/ir/kernel_builder.h"

namespace tandem::internal::compiler {

struct FusionGroup {
  std::vector<int> nodes;  // Ascending. A routine is alone in its group.
  Shape loops;
};

// `walks` has an entry for each node that is not a routine. Returns the groups
// in an order in which they can run.
std::vector<FusionGroup> find_fusion_groups(
    const Graph& graph, const std::vector<std::optional<Walks>>& walks);

}  // namespace tandem::internal::compiler
