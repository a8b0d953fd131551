#include "autograd/tape/pure_function.h"

#include <algorithm>
#include <utility>

#include "autograd/grad_mode.h"
#include "autograd/tape/tracking.h"

namespace tandem::internal {
namespace {

using Rule = InputGradients (*)(const PureTerms&);

class PureNode final : public Node {
 public:
  PureNode(const char* name, Edges edges, Rule rule)
      : Node(name, std::move(edges)), rule_(rule) {}

  void backward(std::span<Tensor> gradients, std::span<const bool> wanted,
                std::span<Tensor> input_gradients) override {
    InputGradients all = rule_({gradients[0], wanted, *this});
    std::move(all.begin(), all.begin() + wanted.size(),
              input_gradients.begin());
  }

  bool describe_if_pure(Key& key) const override {
    key.push_back(reinterpret_cast<intptr_t>(rule_));
    return true;
  }

 private:
  Rule rule_;
};

}  // namespace

Tensor pure_function(const char* name, std::initializer_list<Tensor> inputs,
                     std::initializer_list<Tensor> saved,
                     std::initializer_list<Scalar> scalars,
                     absl::FunctionRef<Tensor()> forward, Rule rule) {
  Edges edges;
  for (const Tensor& input : inputs) {
    edges.push_back(input.defined() ? track(input) : Edge{});
  }
  Tensor result = [&] {
    const NoGradGuard no_grad;
    return forward();
  }();
  if (!any_tracked(edges)) {
    return result;
  }
  const auto node = own(new PureNode(name, std::move(edges), rule));
  for (const Tensor& tensor : saved) {
    const auto* input = std::ranges::find_if(
        inputs, [&](const Tensor& t) { return t.is_same(tensor); });
    node->save(tensor, input != inputs.end()
                           ? node->inputs[input - inputs.begin()]
                           : Edge{});
  }
  for (const Scalar scalar : scalars) {
    node->save_scalar(scalar);
  }
  attach(node, result);
  return result;
}

}  // namespace tandem::internal
