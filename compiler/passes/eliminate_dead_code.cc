#include <algorithm>
#include <functional>
#include <ranges>

#include "compiler/passes/passes.h"

namespace tandem::internal::compiler {

Graph eliminate_dead_code(Graph graph) {
  std::vector<bool> live = graph.output_flags();
  const auto is_needed = [&](const Graph::Node& node) {
    return node.effect() == Effect::kChecks ||
           std::ranges::any_of(node.outputs, [&](const ValueRef& output) {
             return static_cast<bool>(live[output.value]);
           });
  };
  for (const Graph::Node& node : std::views::reverse(graph.nodes)) {
    if (is_needed(node)) {
      node.for_each_dependency([&](int value) { live[value] = true; });
    }
  }
  std::erase_if(graph.nodes, std::not_fn(is_needed));
  return graph;
}

}  // namespace tandem::internal::compiler
