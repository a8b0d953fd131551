#include "compiler/record/plan_key.h"

#include <bit>
#include <utility>

namespace tandem::internal::compiler {

RecordedOp decode_op(const int64_t*& cursor, int& immediates) {
  const auto next = [&] { return std::bit_cast<Fields>(*cursor++); };
  Graph::Node node{decode(cursor)};
  const auto [index, unused, previous] = next();
  RecycledVector<int64_t> sizes;
  const auto next_array = [&](const OperandType& type) -> ValueRef {
    const Fields fields = next();
    const auto reach = static_cast<Reach>(fields.first);
    sizes.push_back(reach == Reach::kWhole ? distinct(type.layout) : *cursor++);
    return {fields.third, reach == Reach::kWhole  ? kNone
                          : reach == Reach::kPart ? immediates++
                                                  : node.output().immediate};
  };
  for (const OperandType& output : node.spec.outputs) {
    node.outputs.push_back(next_array(output));
  }
  for (const OperandType& input : node.spec.inputs) {
    node.inputs.push_back(input.is_scalar ? ValueRef{kNone, immediates++}
                                          : next_array(input));
  }
  node.base = node.output().is_whole() ? kNone : previous;
  return {std::move(node), device_with_code(index), previous, std::move(sizes)};
}

namespace {

void add_to(Graph& graph, RecordedOp op) {
  const auto declare = [&](int value, DType dtype, int64_t size) {
    if (value >= std::ssize(graph.values)) {
      graph.values.resize(value + 1, {dtype, 0, op.device, kNone});
    }
    if (graph.values[value].size == 0) {
      graph.values[value] = {dtype, size, op.device, value};
    }
  };
  const Graph::Node& node = op.node;
  const int64_t* size = op.sizes.data();
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    declare(node.outputs[i].value, node.spec.outputs[i].dtype, *size++);
  }
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i].is_array()) {
      declare(node.inputs[i].value, node.spec.inputs[i].dtype, *size++);
    }
  }
  if (op.previous != kNone) {
    declare(op.previous, node.spec.output().dtype, op.sizes[0]);
    graph.values[node.output().value].storage =
        graph.values[op.previous].storage;
  }
  graph.nodes.push_back(std::move(op.node));
}

}  // namespace

Graph decode_graph(const Key& key) {
  Graph graph;
  const int64_t* end = key.data() + key.size() - 1;
  const int64_t* outputs = end - *end;
  int immediates = 0;
  for (const int64_t* cursor = key.data(); cursor != outputs;) {
    add_to(graph, decode_op(cursor, immediates));
  }
  graph.outputs.assign(outputs, end);
  const std::vector<int> producers = graph.producers();
  for (size_t value = 0; value < producers.size(); ++value) {
    graph.values[value].is_input = producers[value] == kNone;
  }
  return graph;
}

}  // namespace tandem::internal::compiler
