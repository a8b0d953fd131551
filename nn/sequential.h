// Modules applied one after another. Their state keys are "0", "1" and so on.
#pragma once

#include <concepts>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "nn/clone.h"
#include "nn/module.h"

namespace tandem::nn {

class Sequential : public Layer {
 public:
  // Each layer's forward() must take one tensor and return one.
  template <std::derived_from<Module>... Layers>
  explicit Sequential(Layers... layers) {
    start_empty();
    (append(std::move(layers)), ...);
  }

  template <std::derived_from<Module> M>
  M& append(M layer) {
    return append(std::to_string(size()), std::move(layer));
  }

  // Appends `layer` under `key` instead of its index.
  template <std::derived_from<Module> M>
  M& append(const std::string& key, M layer) {
    static_assert(
        requires(M& m, const Tensor& x) { Tensor(m.forward(x)); },
        "a layer of a Sequential maps one tensor to one tensor");
    M& added = internal::add_element(*this, key, std::move(layer));
    stages_.push_back({key, &added});
    return added;
  }

  size_t size() const { return stages_.size(); }
  Module& operator[](size_t index) { return *stage(index).module; }
  const Module& operator[](size_t index) const { return *stage(index).module; }

  Tensor forward(const Tensor& input) const override;

  // Python's net[start:stop](input).
  Tensor forward_slice(const Tensor& input, size_t start, size_t stop) const;

 private:
  struct Stage {
    std::string key;
    Module* module;
  };

  void start_empty();
  void catch_up_with(const Module& original) override;
  bool repoint(const Module& old, Module& now) override;
  const Stage& stage(size_t index) const;

  std::vector<Stage> stages_;
};

}  // namespace tandem::nn
