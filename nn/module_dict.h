// Modules under names of your choice, in the order in which they were inserted:
//
//   nn::ModuleDict<> heads;
//   heads.insert("depth", nn::Linear(64, 1));
//   Tensor depth = heads["depth"](features);
//   for (const auto& [name, head] : heads) outputs[name] = (*head)(features);
#pragma once

#include <concepts>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "autograd/op_tools.h"
#include "nn/clone.h"
#include "nn/module.h"

namespace tandem::nn {

// The elements are of `M`, or derive from it. ModuleDict<Module> takes any.
template <std::derived_from<Module> M = Layer>
class ModuleDict : public Module {
 public:
  template <std::derived_from<M> Element>
  Element& insert(const std::string& key, Element module) {
    Element& added = internal::add_element(*this, key, std::move(module));
    items_.emplace_back(key, &added);
    return added;
  }

  size_t size() const { return items_.size(); }
  bool contains(const std::string& key) const { return find(key) != nullptr; }
  M& operator[](const std::string& key) const {
    M* found = find(key);
    if (found == nullptr) {
      std::string keys;
      for (const auto& [name, module] : items_) {
        keys += (keys.empty() ? "" : ", ") + name;
      }
      fail("ModuleDict: there is no key \"", key, "\" among [", keys, "]");
    }
    return *found;
  }
  auto begin() const { return items_.begin(); }
  auto end() const { return items_.end(); }

 private:
  M* find(const std::string& key) const {
    for (const auto& [name, module] : items_) {
      if (name == key) {
        return module;
      }
    }
    return nullptr;
  }
  const char* printed_name() const override {
    return typeid(*this) == typeid(ModuleDict) ? "ModuleDict" : nullptr;
  }
  void catch_up_with(const Module& original) override {
    const auto& dict = static_cast<const ModuleDict&>(original);
    while (size() < dict.size()) {
      const auto& [name, module] = dict.items_[size()];
      items_.emplace_back(name, &static_cast<M&>(internal::add_element_like(
                                    *this, name, *module)));
    }
  }
  bool repoint(const Module& old, Module& now) override {
    for (auto& [name, module] : items_) {
      if (module == &old && dynamic_cast<M*>(&now) != nullptr) {
        module = static_cast<M*>(&now);
        return true;
      }
    }
    return false;
  }

  std::vector<std::pair<std::string, M*>> items_;
};

}  // namespace tandem::nn
