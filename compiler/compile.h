// compile(f) behaves as f does, only faster.
//
//   auto step = compile([&](const Tensor& x, const Tensor& y) {
//     optimizer.zero_grad();
//     Tensor loss = nn::mse_loss(model(x), y);
//     loss.backward();
//     optimizer.step();
//     return loss;
//   });
//
// `f` runs on every call, with its tensor ops recorded and not executed. The
// recording selects a cached plan of fused kernels, which runs before the call
// returns. So captured variables, branches and side effects never go stale.
// docs/contract.md has the guarantee and its exceptions.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <utility>

#include "autograd/invoke.h"
#include "autograd/tensor.h"
#include "compiler/options.h"
#include "compiler/stats.h"

namespace tandem {
namespace internal {
namespace compiler {
class CompiledFunction;
}  // namespace compiler

// The part of `Compiled` that does not depend on the function's type.
class CompiledBase {
 public:
  CompileStats stats() const;

  // Its kernels and what each fused; the edges, outputs, saved values and
  // backward plans of the last call's FusedNodes; and the reason for each graph
  // break, and for each backward pass or update that was not spliced in.
  std::string explain() const;
  std::string to_dot() const;  // The same, as a Graphviz file.

 protected:
  explicit CompiledBase(const CompileOptions& options);
  CompiledBase(CompiledBase&&) noexcept = default;
  CompiledBase& operator=(CompiledBase&&) noexcept = default;
  ~CompiledBase() = default;

  template <class F, class... Args>
  decltype(auto) call(F& function, Args&&... args) const;
  // `arguments` has a null for each one that is no tensor.
  void run(std::span<const Tensor* const> arguments,
           const std::function<void()>& body) const;

 private:
  compiler::CompiledFunction& compiled() const;

  std::shared_ptr<compiler::CompiledFunction> compiled_;
};

template <class T>
const Tensor* if_tensor(const T& argument) {
  if constexpr (std::is_same_v<T, Tensor>) {
    return &argument;
  } else {
    return nullptr;
  }
}

template <class F, class... Args>
decltype(auto) CompiledBase::call(F& function, Args&&... args) const {
  const std::array<const Tensor*, sizeof...(Args)> tensors{if_tensor(args)...};
  const auto invoke = [&]() -> decltype(auto) {
    return invoke_or_forward(function, std::forward<Args>(args)...);
  };
  using Result = decltype(invoke());
  if constexpr (std::is_void_v<Result>) {
    run(tensors, std::ref(invoke));
  } else {
    struct Box {  // Unlike std::optional, it can hold a reference.
      Result value;
    };
    std::optional<Box> box;
    run(tensors, [&] { box.emplace(Box{invoke()}); });
    return static_cast<Result>(std::forward<Result>(box.value().value));
  }
}

}  // namespace internal

// Movable, and callable from several threads if `F` is. Its results may outlive
// it. It takes any arguments and returns whatever `F` does.
template <class F>
class Compiled : public internal::CompiledBase {
 public:
  explicit Compiled(F function, const CompileOptions& options = {})
      : CompiledBase(options), function_(std::forward<F>(function)) {}

  template <class... Args>
  decltype(auto) operator()(Args&&... args) {
    return call(function_, std::forward<Args>(args)...);
  }
  template <class... Args>
  decltype(auto) operator()(Args&&... args) const {
    return call(function_, std::forward<Args>(args)...);
  }

 private:
  F function_;
};

// Copies or moves `function`. An lvalue that cannot be copied, such as a
// module, is borrowed, and must outlive the result.
template <class F>
auto compile(F&& function, const CompileOptions& options = {}) {
  constexpr bool kBorrows = std::is_lvalue_reference_v<F> &&
                            !std::is_copy_constructible_v<std::decay_t<F>>;
  return Compiled<std::conditional_t<kBorrows, F, std::decay_t<F>>>(
      std::forward<F>(function), options);
}

}  // namespace tandem
