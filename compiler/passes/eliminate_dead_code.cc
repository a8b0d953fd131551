#include "compiler/passes/eliminate_dead_code.h"

#include <ranges>

namespace tandem::internal::compiler {

Graph eliminate_dead_code(Graph graph) {
  std::vector<bool> live = graph.output_flags();
  for (const Graph::Node& node : std::views::reverse(graph.nodes)) {
    if (live[node.output.value] || node.spec.op == Op::kCheckIndices) {
      live[node.output.value] = true;
      node.for_each_dependency([&](int value) { live[value] = true; });
    }
  }
  std::erase_if(graph.nodes, [&](const Graph::Node& node) {
    return !live[node.output.value];
  });
  return graph;
}

}  // namespace tandem::internal::compiler
