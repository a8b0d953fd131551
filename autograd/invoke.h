// How compile() and recompute() call what they are given.
#pragma once

#include <concepts>
#include <functional>
#include <type_traits>
#include <utility>

namespace tandem {
class Tensor;
}  // namespace tandem
namespace tandem::nn {
class Module;
}  // namespace tandem::nn

namespace tandem::internal {

// Whether F is a class of modules whose operator() is only that of nn::Module,
// which claims to take a tensor whatever forward() takes.
template <class F>
concept InheritsCall =
    !std::same_as<std::remove_const_t<F>, nn::Module> &&
    std::same_as<decltype(&F::operator()),
                 Tensor (nn::Module::*)(const Tensor&) const>;

template <class F, class... Args>
concept Callable = std::is_invocable_v<F&, Args...> && !InheritsCall<F>;

// Calls a function, or the forward() of a module with no operator() of its own.
template <class F, class... Args>
decltype(auto) invoke_or_forward(F& function, Args&&... args) {
  if constexpr (Callable<F, Args...>) {
    return std::invoke(function, std::forward<Args>(args)...);
  } else {
    return function.forward(std::forward<Args>(args)...);
  }
}

}  // namespace tandem::internal
