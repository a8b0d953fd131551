// Modules under the keys "0", "1" and so on, for a forward() of your own:
//
//   nn::ModuleList<Block>& blocks = add_module("h", nn::ModuleList<Block>());
//   ...
//   blocks.append(Block());
//   ...
//   for (Block& block : blocks) x = block.forward(x);
#pragma once

#include <concepts>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "nn/clone.h"
#include "nn/module.h"

namespace tandem::nn {

// The elements are of `M`, or derive from it.
template <std::derived_from<Module> M = Layer>
class ModuleList : public Module {
 public:
  class Iterator {
   public:
    explicit Iterator(M* const* position) : position_(position) {}
    M& operator*() const { return **position_; }
    Iterator& operator++() {
      ++position_;
      return *this;
    }
    bool operator==(const Iterator&) const = default;

   private:
    M* const* position_;
  };

  template <std::derived_from<M> Element>
  Element& append(Element module) {
    Element& added =
        internal::add_element(*this, std::to_string(size()), std::move(module));
    elements_.push_back(&added);
    return added;
  }

  size_t size() const { return elements_.size(); }
  M& operator[](size_t index) const {
    internal::check_position("ModuleList", index, size());
    return *elements_[index];
  }
  Iterator begin() const { return Iterator(elements_.data()); }
  Iterator end() const { return Iterator(elements_.data() + size()); }

 private:
  const char* printed_name() const override {
    return typeid(*this) == typeid(ModuleList) ? "ModuleList" : nullptr;
  }
  void catch_up_with(const Module& original) override {
    const auto& list = static_cast<const ModuleList&>(original);
    while (size() < list.size()) {
      elements_.push_back(&static_cast<M&>(internal::add_element_like(
          *this, std::to_string(size()), list[size()])));
    }
  }
  bool repoint(const Module& old, Module& now) override {
    for (M*& element : elements_) {
      if (element == &old && dynamic_cast<M*>(&now) != nullptr) {
        element = static_cast<M*>(&now);
        return true;
      }
    }
    return false;
  }

  std::vector<M*> elements_;
};

}  // namespace tandem::nn
