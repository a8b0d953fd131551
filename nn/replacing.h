// Module::set_submodule(), as for a new head or an adapter:
//
//   model.set_submodule("head", nn::Linear(768, 3));
//   auto& query = static_cast<nn::Linear&>(model.get_submodule("attn.query"));
//   model.set_submodule("attn.query", Lora(std::move(query), 8));
//
// The parent's class probably holds a reference to the old module. If the new
// one is of the same class, it is moved to that very place. Sequential,
// ModuleList and ModuleDict take any class that they could have been given.
//
// Elsewhere, another class can only replace a Layer with tensors by a Layer.
// Calling the old one, as `query(x)`, then calls the new one. Its own tensors
// become undefined, so `query.weight` and `query.forward(x)` fail, and do not
// go on with weights that are no longer trained or saved.
#pragma once

#include <concepts>
#include <memory>
#include <string>
#include <utility>

#include "nn/clone.h"
#include "nn/module.h"

namespace tandem::nn {

template <std::derived_from<Module> M>
auto& Module::set_submodule(const std::string& path, M module) {
  std::unique_ptr<Module> child = internal::ModuleAccess::element(
      std::move(module), &internal::construct_again<M>);
  child->concrete_.move_over = [](Module& target, Module& source) {
    M* place = static_cast<M*>(&target);
    std::destroy_at(place);
    std::construct_at(place, std::move(static_cast<M&>(source)));
  };
  return static_cast<M&>(replace_child(path, std::move(child)));
}

}  // namespace tandem::nn
