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

// For each storage, whether the graph changes it once it has a value. A base
// counts, as it may be of another storage where equal values were merged.
std::vector<bool> find_rewritten(const Graph& graph) {
  std::vector<bool> rewritten(graph.values.size());
  for (const Graph::Node& node : graph.nodes) {
    const int storage = graph.values[node.output().value].storage;
    if (storage != node.output().value) {
      rewritten[storage] = true;
    }
    if (node.base != kNone) {
      rewritten[graph.values[node.base].storage] = true;
    }
  }
  return rewritten;
}

}  // namespace

Graph forward_copies(Graph graph) {
  const std::vector<bool> survives =
      surviving_storages(graph.values, graph.outputs);
  const std::vector<bool> rewritten = find_rewritten(graph);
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
        !rewritten[storage_of(node.output())] &&
        !rewritten[storage_of(node.inputs[0])]) {
      source[node.output().value] = node.inputs[0].value;
    } else {
      graph.nodes.push_back(std::move(node));
    }
  }
  return graph;
}

}  // namespace tandem::internal::compiler
