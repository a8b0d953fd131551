#include "compiler/record/plan_key.h"

#include <utility>

namespace tandem::internal::compiler {
namespace {

void add_node(Graph& graph, TracedOp op) {
  const auto declare = [&](int value, DType dtype, int64_t size) {
    if (value >= std::ssize(graph.values)) {
      graph.values.resize(value + 1, {dtype, 0, op.device, kNone});
    }
    if (graph.values[value].size == 0) {
      graph.values[value] = {dtype, size, op.device, value};
    }
  };
  const auto refs = [&](const auto& uses, const auto& types) {
    for (size_t i = 0; i < uses.size(); ++i) {
      if (uses[i].is_array()) {
        declare(uses[i].value, types[i].dtype, uses[i].storage_size);
      }
    }
    return std::vector<ValueRef>(uses.begin(), uses.end());
  };
  Graph::Node node{.inputs = refs(op.inputs, op.spec.inputs),
                   .outputs = refs(op.outputs, op.spec.outputs),
                   .base = op.base()};
  if (op.previous != kNone) {
    declare(op.previous, op.spec.output().dtype, op.outputs[0].storage_size);
    graph.values[node.output().value].storage =
        graph.values[op.previous].storage;
  }
  node.spec = std::move(op.spec);
  graph.nodes.push_back(std::move(node));
}

}  // namespace

Graph decode_graph(const Key& key) {
  Graph graph;
  const auto outputs = key.end() - 1 - key.back();
  for (TracePosition at; key.begin() + at.word != outputs;) {
    add_node(graph, read_op(key, at));
  }
  graph.outputs.assign(outputs, key.end() - 1);
  const std::vector<int> producers = graph.producers();
  for (size_t value = 0; value < producers.size(); ++value) {
    graph.values[value].is_input = producers[value] == kNone;
  }
  return graph;
}

}  // namespace tandem::internal::compiler
