// Python's copy.deepcopy(model), as for a target network:
//
//   nn::Sequential target = nn::clone(critic);
//   Policy old_policy = nn::clone(policy, observations, actions);
//
// C++ cannot copy a class whose members refer to its own children. So clone()
// runs the constructor again, and then copies the parameters and buffers, their
// ties and requires_grad, and each module's mode and forward hooks. As in
// Python, gradients are not copied, and the RNG does not advance.
//
// Other members keep the values that the constructor gives them. If a number,
// flag or short string has changed since, clone() throws, unless the class
// overrides copy_members_from(). It cannot detect changes behind a pointer, as
// in a vector or an unregistered Tensor. If the constructor takes a struct, it
// detects only changes made after the module's first use.
//
// It knows how to construct the built-in modules, a class whose constructor
// takes nothing, and one that has called set_constructor(). For any other, give
// the constructor's arguments.
#pragma once

#include <concepts>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include "nn/module_access.h"
#include "tensor/generator.h"

namespace tandem {
namespace internal {

struct AnyArgument {
  template <class T>
    requires(!std::is_base_of_v<nn::Module, T>)
  operator T() const;  // NOLINT(google-explicit-constructor)
};

template <size_t>
using NthArgument = AnyArgument;

template <class M, size_t... kIndices>
constexpr bool takes_up_to(std::index_sequence<kIndices...> /*count*/) {
  if constexpr (sizeof...(kIndices) == 0) {
    return false;
  } else {
    return std::is_constructible_v<M, NthArgument<kIndices>...> ||
           takes_up_to<M>(std::make_index_sequence<sizeof...(kIndices) - 1>());
  }
}

// With a default argument or a second constructor, M() might not be how the
// original was made.
template <class M>
concept TakesNoArguments = std::is_default_constructible_v<M> &&
                           !takes_up_to<M>(std::make_index_sequence<12>());

[[noreturn]] void fail_to_construct(const nn::Module& module);

// Constructs a new M the way `original` was constructed. Copies no tensors.
template <class M, class... Args>
std::unique_ptr<nn::Module> construct_again(const nn::Module& original,
                                            Args&&... args) {
  if constexpr (sizeof...(Args) == 0) {
    if (auto made = ModuleAccess::construct(original, typeid(M))) {
      return made;
    }
  }
  if constexpr (sizeof...(Args) > 0 || TakesNoArguments<M>) {
    return ModuleAccess::construct_over<M>(original,
                                           std::forward<Args>(args)...);
  } else {
    fail_to_construct(original);
  }
}

template <class M>
M construct_like(const nn::Module& original) {
  const std::unique_ptr<nn::Module> made = construct_again<M>(original);
  ModuleAccess::compare_before_move(*made, original);
  return std::move(static_cast<M&>(*made));
}

// As add_module(), for a container, whose clone must make the child again.
template <class M>
M& add_element(nn::Module& container, const std::string& name, M module) {
  return static_cast<M&>(ModuleAccess::adopt(
      container, name,
      ModuleAccess::element(std::move(module), &construct_again<M>)));
}
nn::Module& add_element_like(nn::Module& container, const std::string& name,
                             const nn::Module& original);

}  // namespace internal

namespace nn {

template <std::derived_from<Module> M, class... Args>
M clone(const M& original, Args&&... constructor_arguments) {
  Generator unused;
  const GeneratorGuard guard(unused);
  const std::unique_ptr<Module> fresh = internal::construct_again<M>(
      original, std::forward<Args>(constructor_arguments)...);
  internal::ModuleAccess::make_equal(*fresh, original);
  return std::move(static_cast<M&>(*fresh));
}

}  // namespace nn
}  // namespace tandem
