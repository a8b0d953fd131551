// Ops with a gradient rule of your own, like torch.autograd.Function:
//
//   Tensor cube(const Tensor& x) {
//     return custom_function(
//         "cube", {x},
//         [](FunctionContext& context, const Tensors& inputs) -> Tensors {
//           context.save_for_backward(inputs);
//           return {inputs[0].square() * inputs[0]};
//         },
//         [](const FunctionContext& context, const Tensors& grads) -> Tensors {
//           return {3 * context.saved(0).square() * grads[0]};
//         })[0];
//   }
//
// Both functions are made of ordinary ops, so they fuse inside compiled calls.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "autograd/tensor.h"

namespace tandem {

namespace internal {
class FunctionNode;
}  // namespace internal

class FunctionContext {
 public:
  // In forward. Save tensors this way and not by capture, so that they are
  // freed by the backward pass and checked for writes. Saved inputs and outputs
  // keep their history, so a backward written with them can be differentiated.
  void save_for_backward(Tensors tensors) { to_save_ = std::move(tensors); }

  // In backward.
  Tensor saved(size_t index) const;

  // In either.
  bool needs_input_grad(size_t index) const;

 private:
  friend class internal::FunctionNode;

  FunctionContext(internal::FunctionNode* node, std::span<const bool> wanted)
      : node_(node), wanted_(wanted) {}

  internal::FunctionNode* node_;
  std::span<const bool> wanted_;
  Tensors to_save_;
};

// Calls `forward` under no-grad and returns its outputs. Inputs may be
// undefined. `backward` gets a gradient for each output, zeros where none
// has arrived, and returns one for each input, undefined where there is none.
Tensors custom_function(
    std::string name, const Tensors& inputs,
    const std::function<Tensors(FunctionContext&, const Tensors&)>& forward,
    std::function<Tensors(const FunctionContext&, const Tensors&)> backward);

}  // namespace tandem
