#include "compiler/passes/tuning/pack_weights.h"

#include <utility>

#include "tensor/ir/matrices.h"
#include "tensor/runtime/hash_map.h"

namespace tandem::internal::compiler {
namespace {

// The copy goes through memory, so it takes a few uses to pay for it.
constexpr int kMinUses = 4;

bool can_use_packed(const Graph& graph, const Graph::Node& node) {
  if (node.spec.op != Op::kMatmul || node.spec.dtype != DType::kFloat32 ||
      graph.values[node.output().value].device != Device::cpu() ||
      !node.inputs[1].is_whole()) {
    return false;
  }
  const Shape& shape = node.spec.output().layout.shape;
  return shape[0] == 1 && shape[1] >= kMinPackedRows &&
         shape[1] <= kMaxPackedRows && shape[2] >= kMinPackedColumns &&
         !Matrices(node.spec.inputs[0].layout).transposed;
}

// Equal for the products that have the same matrix on their right.
Key right_operand(const Graph::Node& node) {
  const Layout& layout = node.spec.inputs[1].layout;
  return {node.inputs[1].value, layout.shape[1], layout.shape[2],
          Matrices(layout).transposed ? 1 : 0};
}

OperandType packed_type(const Shape& shape) {
  const int64_t blocks = (shape[2] + kPackedColumns - 1) / kPackedColumns;
  return {.layout = row_major({1, shape[1], blocks * kPackedColumns})};
}

}  // namespace

Graph pack_weights(Graph graph) {
  struct Weight {
    int uses = 0;
    int packed = kNone;
  };
  HashMap<Key, Weight> weights;
  for (const Graph::Node& node : graph.nodes) {
    if (can_use_packed(graph, node)) {
      ++weights[right_operand(node)].uses;
    }
  }
  for (Graph::Node& node : std::exchange(graph.nodes, {})) {
    Weight* weight =
        can_use_packed(graph, node) ? &weights[right_operand(node)] : nullptr;
    if (weight != nullptr && weight->uses >= kMinUses) {
      const OperandType type = packed_type(node.spec.inputs[1].layout.shape);
      if (weight->packed == kNone) {
        weight->packed = static_cast<int>(graph.values.size());
        graph.values.push_back({type.dtype, numel(type.layout.shape),
                                Device::cpu(), weight->packed});
        graph.nodes.push_back({.spec = {.op = Op::kPackMatrix,
                                        .inputs = {node.spec.inputs[1]},
                                        .outputs = {type}},
                               .inputs = {node.inputs[1]},
                               .outputs = {{weight->packed}}});
      }
      node.spec.op = Op::kPackedMatmul;
      node.spec.inputs[1] = type;
      node.inputs[1] = {weight->packed};
    }
    graph.nodes.push_back(std::move(node));
  }
  return graph;
}

}  // namespace tandem::internal::compiler
