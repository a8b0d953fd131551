// Activation checkpointing, like torch.utils.checkpoint: trades time for
// memory.
//
//   for (Block& block : blocks) x = recompute(block, x);
//
// It calls the function once, and returns what that does. What the function's
// ops saved for the backward pass is then dropped, and that pass computes it
// again from what they started with: the arguments, the weights and the like.
// Those must not be written to in between.
//
// No value changes. Only the ops run again, and not your code, so dropout draws
// the same mask, and hooks and running statistics see one call.
#pragma once

#include <functional>
#include <type_traits>
#include <utility>

#include "autograd/invoke.h"
#include "autograd/tensor.h"

namespace tandem {
namespace internal {

Tensors call_and_forget(const std::function<Tensors()>& function);

}  // namespace internal

// `function`, which may be a module, returns a Tensor or Tensors.
template <class F, class... Args>
auto recompute(F&& function, Args&&... args) {
  const auto call = [&] {
    return internal::invoke_or_forward(function, std::forward<Args>(args)...);
  };
  if constexpr (std::is_same_v<decltype(call()), Tensor>) {
    return Tensor(
        internal::call_and_forget([&] { return Tensors{call()}; })[0]);
  } else {
    return internal::call_and_forget(call);
  }
}

}  // namespace tandem
