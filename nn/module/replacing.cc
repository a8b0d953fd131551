#include "nn/replacing.h"

#include <algorithm>
#include <typeinfo>

#include "tensor/fail.h"

namespace tandem::nn {

using internal::fail;
using internal::ModuleAccess;

Module& Module::replace_child(const std::string& path,
                              std::unique_ptr<Module> child) {
  const size_t dot = path.rfind('.');
  Module& parent =
      dot == std::string::npos ? *this : get_submodule(path.substr(0, dot));
  const auto slot = std::ranges::find(
      parent.children_, path.substr(dot + 1),
      &std::pair<std::string, std::unique_ptr<Module>>::first);
  if (slot == parent.children_.end()) {
    fail("set_submodule: there is no module named \"", path, "\"");
  }
  Module &old = *slot->second, &fresh = *child;
  if (typeid(old) == typeid(fresh)) {
    const Concrete concrete = fresh.concrete_;
    concrete.move_over(old, fresh);
    slot->second->concrete_ = concrete;
  } else {
    const bool has_tensors = old.lost_tensors_ || !old.all_entries().empty();
    const bool are_layers = dynamic_cast<Layer*>(&old) != nullptr &&
                            dynamic_cast<Layer*>(&fresh) != nullptr;
    parent.retired_.reserve(parent.retired_.size() + 1);
    if (!parent.repoint(old, fresh) && !(are_layers && has_tensors)) {
      fail("set_submodule: a ", ModuleAccess::type_name(fresh),
           " cannot replace the ", ModuleAccess::type_name(old), " at \"", path,
           "\", to which ", ModuleAccess::type_name(parent),
           " may refer; use the same class, or keep it in a Sequential");
    }
    old.retire(&fresh);
    parent.retired_.push_back(std::exchange(slot->second, std::move(child)));
  }
  return parent.take_in(*slot->second);
}

void Module::retire(Module* successor) {
  find_members();
  for (Entry& entry : entries_) {
    held_by(entry) = entry.tensor = Tensor();
  }
  for (const auto& [name, child] : children_) {
    child->retire(nullptr);
  }
  successor_ = successor;
}

void Module::refuse_if_replaced() const {
  if (successor_) {
    fail("set_submodule() has replaced this ", ModuleAccess::type_name(*this),
         "; get_submodule() finds the new one");
  }
}

}  // namespace tandem::nn
