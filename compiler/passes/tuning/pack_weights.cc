#include <optional>
#include <utility>

#include "compiler/passes/tuning/tuning.h"
#include "tensor/ir/matrices.h"
#include "tensor/runtime/hash_map.h"

namespace tandem::internal::compiler {
namespace {

// Packing costs a pass over memory, so it takes a few uses to pay off.
constexpr int kMinUses = 4;

// A key that is equal for matmuls with the same right operand.
Key right_operand(const Graph::Node& node) {
  const Layout& layout = node.spec.inputs[1].layout;
  return {node.inputs[1].value, layout.shape[1], layout.shape[2],
          Matrices(layout).transposed ? 1 : 0};
}

}  // namespace

Graph pack_weights(Graph graph, LimitsOf limits) {
  const auto packed_type = [&](const Graph::Node& node) {
    const auto ask =
        limits(graph.values[node.output().value].device).packed_type;
    return node.spec.op == Op::kMatmul && node.inputs[1].is_whole() &&
                   ask != nullptr
               ? ask(node.spec)
               : std::nullopt;
  };
  struct Weight {
    int uses = 0;
    int packed = kNone;
  };
  HashMap<Key, Weight> weights;
  for (const Graph::Node& node : graph.nodes) {
    if (packed_type(node)) {
      ++weights[right_operand(node)].uses;
    }
  }
  for (Graph::Node& node : std::exchange(graph.nodes, {})) {
    const std::optional<OperandType> type = packed_type(node);
    if (type && weights[right_operand(node)].uses >= kMinUses) {
      int& packed = weights[right_operand(node)].packed;
      if (packed == kNone) {
        packed = static_cast<int>(graph.values.size());
        graph.values.push_back({type->dtype, numel(type->layout.shape),
                                graph.values[node.output().value].device,
                                packed});
        graph.nodes.push_back({.spec = {.op = Op::kPackMatrix,
                                        .inputs = {node.spec.inputs[1]},
                                        .outputs = {*type}},
                               .inputs = {node.inputs[1]},
                               .outputs = {{packed}}});
      }
      node.spec.op = Op::kPackedMatmul;
      node.spec.inputs[1] = *type;
      node.inputs[1] = {packed};
    }
    graph.nodes.push_back(std::move(node));
  }
  return graph;
}

}  // namespace tandem::internal::compiler
