// How compile() and recompute() call what they are given.
#pragma once

#include <functional>
#include <type_traits>
#include <utility>

namespace tandem::internal {

// Calls a function, or the forward() of a module that has no operator().
template <class F, class... Args>
decltype(auto) invoke_or_forward(F& function, Args&&... args) {
  if constexpr (std::is_invocable_v<F&, Args...>) {
    return std::invoke(function, std::forward<Args>(args)...);
  } else {
    return function.forward(std::forward<Args>(args)...);
  }
}

}  // namespace tandem::internal
