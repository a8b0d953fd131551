// custom_function() for Tandem's own layers and losses. Its rule is a plain
// function of what was saved, so the node is pure (node.h), and a compiled
// backward pass through it can be remembered.
#pragma once

#include <array>
#include <initializer_list>
#include <span>

#include "absl/functional/function_ref.h"
#include "autograd/tape/node.h"

namespace tandem::internal {

struct PureTerms {
  Tensor saved(int index) const { return node.unpack(index); }
  Scalar scalar(int index) const { return node.scalars()[index]; }

  const Tensor& g;  // The gradient of the result.
  std::span<const bool> wanted;
  Node& node;
};

using InputGradients = std::array<Tensor, 3>;

// Calls `forward` under no-grad, and gives its result a history. It takes up to
// three inputs, which may be undefined. One that is saved keeps its history.
Tensor pure_function(const char* name, std::initializer_list<Tensor> inputs,
                     std::initializer_list<Tensor> saved,
                     std::initializer_list<Scalar> scalars,
                     absl::FunctionRef<Tensor()> forward,
                     InputGradients (*rule)(const PureTerms&));

}  // namespace tandem::internal
