// The tape node of every op whose backward is one function of a
// FunctionContext: custom functions, routines, views and in-place writes.
#pragma once

#include <concepts>
#include <cstdint>
#include <ranges>
#include <utility>

#include "absl/functional/function_ref.h"
#include "autograd/function.h"
#include "autograd/tape/tracking.h"

namespace tandem::internal {

// The kinds of constant that a node may hold. subarray.h adds one.
void encode_constant(std::integral auto number, Key& key) {
  key.push_back(number);
}
void encode_constant(const std::ranges::range auto& numbers, Key& key) {
  key.insert(key.end(), numbers.begin(), numbers.end());
}

class FunctionNode final : public Node {
 public:
  // A pure node, whose `rule` finds the `constants` one after another.
  template <class... Constants>
  FunctionNode(NodeName name, Edges inputs, BackwardFunction rule,
               const Constants&... constants)
      : Node(std::move(name), std::move(inputs)),
        rule(rule),
        code(reinterpret_cast<intptr_t>(rule)) {
    (encode_constant(constants, this->constants), ...);
  }

  // Runs the forward of a custom function into `outputs`. Returns their node,
  // which still lacks its rule, or null if no input requires a gradient.
  static FunctionNode* forward(
      const NodeName& name, std::span<const Tensor> inputs,
      absl::FunctionRef<TensorList(FunctionContext&)> function,
      TensorList& outputs);

  void backward(std::span<Tensor> gradients, std::span<const bool> wanted,
                std::span<Tensor> input_gradients) override;
  bool describe_if_pure(Key& key) const override;

  BackwardFunction rule;
  BackwardOfLists closure;  // Runs if `rule` is null.
  intptr_t code;            // Tells one rule from another. It is 0 if impure.
  Key constants;
  bool materializes_grads = true;

 private:
  bool is_custom_ = false;  // Its rule may be a user's, and so is checked.
};

// The second half of custom_function(), for an op that has tracked its inputs
// and made its result itself, such as a view: gives `result` a pure node.
template <class... Constants>
Tensor attach_function(const char* name, Edges inputs, Tensor result,
                       BackwardFunction rule, const Constants&... constants) {
  if (any_tracked(inputs) && is_floating(array_of(result).dtype())) {
    attach(own(new FunctionNode(name, std::move(inputs), rule, constants...)),
           result);
  }
  return result;
}

// The rule of an op that only converts or broadcasts: the engine undoes both.
TensorList pass_gradient(const FunctionContext& context);

}  // namespace tandem::internal
