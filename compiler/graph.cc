#include "compiler/graph.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace tandem::internal::compiler {
namespace {

std::string to_string(const ValueRef& ref) {
  if (!ref.is_array()) {
    return absl::StrCat("$", ref.immediate);
  }
  return ref.is_whole()
             ? absl::StrCat("%", ref.value)
             : absl::StrCat("%", ref.value, "[$", ref.immediate, "]");
}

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

std::vector<int> Graph::producers() const {
  std::vector<int> result(values.size(), kNone);
  for (int i = 0; i < std::ssize(nodes); ++i) {
    for (const ValueRef& output : nodes[i].outputs) {
      result[output.value] = i;
    }
  }
  return result;
}

std::vector<bool> Graph::output_flags() const {
  std::vector<bool> flags(values.size());
  for (int value : outputs) {
    flags[value] = true;
  }
  return flags;
}

std::vector<bool> surviving_storages(const std::vector<Value>& values,
                                     const std::vector<int>& outputs) {
  std::vector<bool> flags(values.size());
  for (int value : outputs) {
    flags[values[value].storage] = true;
  }
  return flags;
}

std::string to_string(const Graph& graph) {
  std::string text;
  for (const Graph::Node& node : graph.nodes) {
    for (const ValueRef& output : node.outputs) {
      absl::StrAppend(&text, to_string(output), " ");
    }
    absl::StrAppend(&text, "= ", info(node.spec.op).name);
    for (const ValueRef& input : node.inputs) {
      absl::StrAppend(&text, " ", to_string(input));
    }
    if (node.base != kNone) {
      absl::StrAppend(&text, " over %", node.base);
    }
    for (int value : node.settled) {
      absl::StrAppend(&text, " after %", value);
    }
    text += '\n';
  }
  text += "return";
  for (int value : graph.outputs) {
    absl::StrAppend(&text, " %", value);
  }
  return text;
}

}  // namespace tandem::internal::compiler
