#include <utility>

#include "compiler/passes/passes.h"

namespace tandem::internal::compiler {

Graph settle_before_checks(Graph graph) {
  const std::vector<bool> survives =
      surviving_storages(graph.values, graph.outputs);
  std::vector<int> latest(graph.values.size(), kNone);  // By storage.
  std::vector<int> written;                             // Since the last check.
  for (Graph::Node& node : graph.nodes) {
    if (node.effect() == Effect::kChecks) {
      std::erase_if(written, [&](int value) {
        return latest[graph.values[value].storage] != value;
      });
      node.settled = std::exchange(written, {});
      continue;
    }
    for (const ValueRef& output : node.outputs) {
      if (const int storage = graph.values[output.value].storage;
          survives[storage]) {
        latest[storage] = written.emplace_back(output.value);
      }
    }
  }
  return graph;
}

}  // namespace tandem::internal::compiler
