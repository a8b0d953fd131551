// Ops with a gradient rule of your own, like torch.autograd.Function:
//
//   Tensor cube(const Tensor& x) {
//     return custom_function(
//         "cube", {x},
//         [&](FunctionContext& context) {
//           context.save_for_backward({x});
//           return x.square() * x;
//         },
//         [](const FunctionContext& context) -> TensorList {
//           return {3 * context.saved(0).square() * context.grad()};
//         },
//         {.pure = true});
//   }
//
// Both functions are made of ordinary ops, so they fuse inside compiled calls.
// Tandem's own layers and losses are written this way.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <span>
#include <string>
#include <type_traits>
#include <typeinfo>
#include <utility>

#include "autograd/precision.h"
#include "autograd/tensor.h"
#include "tensor/runtime/recycled.h"

namespace tandem {

namespace internal {
class FunctionNode;
}  // namespace internal

// A std::vector of the few tensors of one op, which does not call malloc.
using TensorList = internal::RecycledVector<Tensor>;

// Carries values from a function's forward to its backward. Each save_ method
// replaces what it was given before.
class FunctionContext {
 public:
  // Save tensors this way and not by capture, so that they are freed by the
  // backward pass and checked for writes. Any may be undefined. Saved inputs
  // and outputs keep their history, so a backward written with them can be
  // differentiated.
  void save_for_backward(std::span<const Tensor> tensors) {
    tensors_.assign(tensors.begin(), tensors.end());
  }
  void save_for_backward(std::initializer_list<Tensor> tensors) {
    tensors_ = tensors;
  }
  Tensor saved(size_t index) const;

  // Numbers that the backward passes on to ops, such as a slope. They may
  // change from call to call without a new plan. A pure backward that looks
  // inside one is called every time.
  void save_scalars(std::initializer_list<Scalar> scalars) {
    scalars_ = scalars;
  }
  TensorOrScalar scalar(size_t index) const;

  // Integers that the backward may branch on, such as a dimension or a flag.
  // Each new value costs a compiled function a new backward plan.
  void save_constants(std::initializer_list<int64_t> constants) {
    constants_ = constants;
  }
  int64_t constant(size_t index) const;
  std::span<const int64_t> constants() const;

  // In the backward: the gradient of an output. Moving one out of `grads()`
  // lets an op reuse its memory.
  const Tensor& grad(size_t output = 0) const;
  std::span<Tensor> grads() const { return grads_; }

  bool needs_input_grad(size_t index) const;
  // In the backward, for an input that needs a gradient.
  const Shape& input_shape(size_t index) const;

 private:
  friend class internal::FunctionNode;

  FunctionContext(internal::FunctionNode* node, std::span<const bool> wanted,
                  std::span<Tensor> grads)
      : node_(node), wanted_(wanted), grads_(grads) {}

  internal::FunctionNode& node() const;

  internal::FunctionNode* node_;  // Null in the forward.
  std::span<const bool> wanted_;
  std::span<Tensor> grads_;
  TensorList tensors_;
  internal::RecycledVector<Scalar> scalars_;
  internal::RecycledVector<int64_t> constants_;
};

struct FunctionOptions {
  // A promise that the backward has no side effects, and chooses its ops by
  // nothing but the context's constants, needs_input_grad(), the grad mode, and
  // the shapes and types of its tensors. A compiled function then remembers
  // those ops, and repeats them without calling it. It must capture nothing.
  bool pure = false;
  // Whether an output that received no gradient brings zeros, or an undefined
  // tensor.
  bool materialize_grads = true;
};

// Returns a gradient for each input, undefined where there is none. One may be
// of another type, or of a shape that its input broadcasts to. As a function
// pointer, it cannot capture: it gets what it needs from the context.
using BackwardFunction = TensorList (*)(const FunctionContext&);

namespace internal {

using ForwardOfLists = std::function<Tensors(FunctionContext&, const Tensors&)>;
using BackwardOfLists =
    std::function<Tensors(const FunctionContext&, const Tensors&)>;

// Its forward is `call(forward, context)`.
TensorList call_function(const char* name, std::span<const Tensor> inputs,
                         TensorList (*call)(void*, FunctionContext&),
                         void* forward, BackwardFunction backward,
                         FunctionOptions options);

// `code` tells this backward from all others, and is 0 if it holds state.
Tensors call_function(std::string name, const Tensors& inputs,
                      const ForwardOfLists& forward, BackwardOfLists backward,
                      intptr_t code, FunctionOptions options);

}  // namespace internal

// Calls `forward(context)` under no-grad, and returns its Tensor or TensorList
// with the history of one op on `inputs`, which may be undefined. For a second
// derivative to pass through a saved intermediate value, return that too.
template <std::invocable<FunctionContext&> Forward>
auto custom_function(OpName name, std::initializer_list<Tensor> inputs,
                     Forward forward, BackwardFunction backward,
                     FunctionOptions options = {}) {
  const auto call = [](void* function, FunctionContext& context) {
    return TensorList{(*static_cast<Forward*>(function))(context)};
  };
  TensorList outputs =
      internal::call_function(name, inputs, call, &forward, backward, options);
  if constexpr (std::is_convertible_v<
                    std::invoke_result_t<Forward&, FunctionContext&>, Tensor>) {
    return std::move(outputs[0]);
  } else {
    return outputs;
  }
}

// The same for a name or a number of inputs that is known only at run time, or
// a backward that captures. It is slower by a few allocations:
//
//   Tensors forward(FunctionContext& context, const Tensors& inputs);
//   Tensors backward(const FunctionContext& context, const Tensors& grads);
template <class Backward = internal::BackwardOfLists>
Tensors custom_function(std::string name, const Tensors& inputs,
                        const internal::ForwardOfLists& forward,
                        Backward backward, FunctionOptions options = {}) {
  intptr_t code = 0;
  if constexpr (std::is_pointer_v<Backward>) {
    code = reinterpret_cast<intptr_t>(backward);
  } else if constexpr (std::is_empty_v<Backward>) {
    code = reinterpret_cast<intptr_t>(&typeid(Backward));
  }
  return internal::call_function(std::move(name), inputs, forward,
                                 std::move(backward), code, options);
}

// Marks the op that made `result` as piecewise linear, like relu, and returns
// `result`. As in PyTorch, a second derivative then gives zeros to the leaves
// behind the op, where it would leave their gradients undefined. An optimizer
// counts those zeros as a step.
Tensor with_zero_curvature(Tensor result);

}  // namespace tandem
