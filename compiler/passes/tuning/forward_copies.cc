#include <numeric>
#include <utility>

#include "compiler/passes/tuning/tuning.h"

namespace tandem::internal::compiler {
namespace {

// Whether the node's output value has the same bytes as its input value.
bool is_exact_copy(const Graph::Node& node, const std::vector<Value>& values) {
  if (node.spec.op != Op::kCopy || !node.inputs[0].is_whole() ||
      !node.output().is_whole()) {
    return false;
  }
  const Value& from = values[node.inputs[0].value];
  const Value& to = values[node.output().value];
  return from.dtype == to.dtype && node.spec.dtype == to.dtype &&
         from.size == to.size &&
         equivalent(node.spec.inputs[0].layout, node.spec.output().layout);
}

}  // namespace

Graph forward_copies(Graph graph) {
  const std::vector<bool> survives =
      surviving_storages(graph.values, graph.outputs);
  // A value that a write replaces must die first, or that needs a copy instead.
  std::vector<int> versions(graph.values.size());  // By storage.
  for (const Value& value : graph.values) {
    ++versions[value.storage];
  }
  const auto storage_of = [&](const ValueRef& ref) {
    return graph.values[ref.value].storage;
  };
  std::vector<int> source(graph.values.size());
  std::iota(source.begin(), source.end(), 0);
  for (Graph::Node& node : std::exchange(graph.nodes, {})) {
    for (ValueRef& input : node.inputs) {
      input.value = input.is_array() ? source[input.value] : kNone;
    }
    if (is_exact_copy(node, graph.values) &&
        !survives[storage_of(node.output())] &&
        versions[storage_of(node.output())] == 1 &&
        versions[storage_of(node.inputs[0])] == 1) {
      source[node.output().value] = node.inputs[0].value;
    } else {
      graph.nodes.push_back(std::move(node));
    }
  }
  return graph;
}

}  // namespace tandem::internal::compiler
