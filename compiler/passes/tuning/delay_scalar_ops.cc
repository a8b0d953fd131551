#include <algorithm>
#include <utility>

#include "compiler/passes/tuning/tuning.h"

namespace tandem::internal::compiler {

Graph delay_scalar_ops(Graph graph) {
  const int count = static_cast<int>(graph.nodes.size());
  std::vector<int> first_read(graph.values.size(), count);
  std::vector<std::pair<int, int>> places(count);  // {new place, old place}
  for (int i = count - 1; i >= 0; --i) {
    const Graph::Node& node = graph.nodes[i];
    // Delaying an op that reads part of a large value would keep that alive.
    bool scalar = node.kind() == OpKind::kPointwise &&
                  graph.values[node.output().value].size == 1;
    node.for_each_dependency(
        [&](int value) { scalar = scalar && graph.values[value].size == 1; });
    const int place = scalar ? first_read[node.output().value] : i;
    places[i] = {place, i};
    node.for_each_dependency([&](int value) {
      first_read[value] = std::min(first_read[value], place);
    });
  }
  std::ranges::sort(places);
  std::vector<Graph::Node> nodes;
  nodes.reserve(count);
  for (const auto& [place, index] : places) {
    nodes.push_back(std::move(graph.nodes[index]));
  }
  graph.nodes = std::move(nodes);
  return graph;
}

}  // namespace tandem::internal::compiler
