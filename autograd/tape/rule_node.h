// The tape node of an op that saves no tensors, such as a view.
#pragma once

#include <concepts>
#include <cstdint>
#include <ranges>
#include <tuple>
#include <type_traits>
#include <utility>

#include "autograd/tape/tracking.h"

namespace tandem::internal {

// The kinds of constant that a rule may take. subarray.h adds one.
template <std::integral T>
void encode_constant(T number, Key& key) {
  key.push_back(number);
}
void encode_constant(const std::ranges::sized_range auto& numbers, Key& key) {
  key.push_back(std::ssize(numbers));
  key.insert(key.end(), numbers.begin(), numbers.end());
}

template <class Rule, class... Constants>
class RuleNode final : public Node {
 public:
  RuleNode(const char* name, Edges inputs, Rule rule, Constants... constants)
      : Node(name, std::move(inputs)),
        rule_(std::move(rule)),
        constants_(std::move(constants)...) {}

  void backward(std::span<Tensor> gradients, std::span<const bool> wanted,
                std::span<Tensor> input_gradients) override {
    for (size_t i = 0; i < wanted.size(); ++i) {
      if (!wanted[i]) {
        continue;
      }
      Tensor gradient =
          i + 1 < wanted.size() ? gradients[0] : std::move(gradients[0]);
      input_gradients[i] = std::apply(
          [&](const Constants&... all) {
            return rule_(std::move(gradient), i, all...);
          },
          constants_);
    }
  }

  bool describe_if_pure(Key& key) const override {
    std::apply(
        [&](const Constants&... all) { (encode_constant(all, key), ...); },
        constants_);
    return std::is_empty_v<Rule>;
  }

 private:
  Rule rule_;
  std::tuple<Constants...> constants_;
};

// Gives `result` its history. `rule(gradient, i, constants...)` returns the
// gradient of input i, and for the last input it may consume `gradient`. The
// node is pure if the rule is a lambda that captures nothing.
template <class Rule, class... Constants>
Tensor with_rule(const char* name, Edges inputs, Tensor result, Rule rule,
                 Constants... constants) {
  if (any_tracked(inputs) && is_floating(array_of(result).dtype())) {
    attach(
        own(new RuleNode<Rule, Constants...>(
            name, std::move(inputs), std::move(rule), std::move(constants)...)),
        result);
  }
  return result;
}

// The rule of an op that only converts or broadcasts: the engine undoes both.
inline constexpr auto kPassGradient = [](const Tensor& gradient, size_t) {
  return gradient;
};

}  // namespace tandem::internal
