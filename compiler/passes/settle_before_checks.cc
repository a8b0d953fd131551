#include "compiler/passes/settle_before_checks.h"

#include <utility>

namespace tandem::internal::compiler {

Graph settle_before_checks(Graph graph) {
  const std::vector<bool> survives =
      surviving_storages(graph.values, graph.outputs);
  std::vector<int> latest(graph.values.size(), kNone);  // By storage.
  std::vector<int> written;                             // Since the last check.
  for (Graph::Node& node : graph.nodes) {
    if (node.spec.op == Op::kCheckIndices) {
      std::erase_if(written, [&](int value) {
        return latest[graph.values[value].storage] != value;
      });
      node.settled = std::exchange(written, {});
    } else if (const int storage = graph.values[node.output.value].storage;
               survives[storage]) {
      latest[storage] = written.emplace_back(node.output.value);
    }
  }
  return graph;
}

}  // namespace tandem::internal::compiler
