#include <algorithm>
#include <numeric>
#include <utility>

#include "compiler/passes/passes.h"
#include "tensor/runtime/hash_map.h"

namespace tandem::internal::compiler {

Graph eliminate_common_subexpressions(Graph graph) {
  std::vector<bool> must_stay = graph.output_flags();
  for (const Graph::Node& node : graph.nodes) {
    for (int value : node.settled) {
      must_stay[value] = must_stay[node.output().value] = true;
    }
  }
  const auto stays = [&](const ValueRef& output) -> bool {
    return must_stay[output.value];
  };
  std::vector<int> replacement(graph.values.size());
  std::iota(replacement.begin(), replacement.end(), 0);
  HashMap<Key, size_t> computed;  // Indices into `kept`.
  std::vector<Graph::Node> kept;
  for (Graph::Node& node : graph.nodes) {
    Key key{device_code(graph.values[node.output().value].device)};
    encode(node.spec, key);
    for (ValueRef& input : node.inputs) {
      input.value = input.is_array() ? replacement[input.value] : kNone;
      key.push_back(input.value);
    }
    node.base = node.base != kNone ? replacement[node.base] : kNone;
    if (node.output().is_whole() &&
        std::ranges::all_of(node.inputs, &ValueRef::is_whole)) {
      const auto [twin, is_first] =
          computed.try_emplace(std::move(key), kept.size());
      if (!is_first && std::ranges::none_of(node.outputs, stays)) {
        for (size_t i = 0; i < node.outputs.size(); ++i) {
          replacement[node.outputs[i].value] =
              kept[twin->second].outputs[i].value;
        }
        continue;
      }
    }
    kept.push_back(std::move(node));
  }
  graph.nodes = std::move(kept);
  return graph;
}

}  // namespace tandem::internal::compiler
