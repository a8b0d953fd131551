#include "autograd/tape/zero_gradients.h"

#include <utility>

#include "autograd/tape/accumulation.h"
#include "autograd/tape/tracking.h"
#include "tensor/ops/ops.h"
#include "tensor/runtime/hash_map.h"

namespace tandem::internal {
namespace {

// The identity of a gradient. Its inputs are that gradient, and the result that
// it is the gradient of.
class ZeroCurvatureNode final : public Node {
 public:
  using Node::Node;

  void backward(std::span<Tensor> gradients, std::span<const bool> /*wanted*/,
                std::span<Tensor> input_gradients) override {
    input_gradients[0] = std::move(gradients[0]);
  }
  bool describe_if_pure(Key& /*key*/) const override { return true; }
  const Edge* zero_input() const override { return &inputs[1]; }
};

}  // namespace

void tie_to_results(Node& node, std::span<Tensor> gradients) {
  for (int i = 0; i < std::ssize(gradients); ++i) {
    if (Tensor& gradient = gradients[i]; gradient.defined()) {
      Edges inputs{track(gradient), {node.shared_from_this(), i}};
      gradient = wrap(array_of(gradient));
      attach(own(new ZeroCurvatureNode(node.name, std::move(inputs))),
             gradient);
    }
  }
}

void send_zeros(RecycledVector<Edge>& edges, GradTargets* targets,
                absl::FunctionRef<Tensor&(Node& leaf)> total_of,
                absl::FunctionRef<void(Node&)> release) {
  HashMap<const Node*, bool> visited;
  while (!edges.empty()) {
    const Edge edge = std::move(edges.back());
    edges.pop_back();
    if (!edge ||
        (targets != nullptr && !targets->wants(*edge.node, edge.index))) {
      continue;
    }
    Node& node = *edge.node;
    const Node::Result& result = node.results[edge.index];
    const auto zero = [&] {
      return wrap(
          full(dense_like(*result.layout), 0, result.dtype, result.device));
    };
    if (node.is_leaf()) {
      Tensor& total = total_of(node);
      total = total.defined() ? total : zero();
      continue;
    }
    if (const auto retainer = result.retainer.lock();
        retainer != nullptr && !retainer->grad.defined()) {
      accumulate_grad(*retainer, zero());
    }
    if (targets != nullptr && targets->awaits(node, edge.index)) {
      targets->offer(node, edge.index, zero());
    }
    if (visited.try_emplace(&node).second &&
        (targets == nullptr || targets->leads_to_target(node))) {
      release(node);
      edges.insert(edges.end(), node.inputs.begin(), node.inputs.end());
    }
  }
}

}  // namespace tandem::internal
