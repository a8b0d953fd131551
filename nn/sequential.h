// Modules applied one after another. Their state keys are "0", "1" and so on.
#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "nn/module.h"

namespace tandem::nn {

class Sequential : public Layer {
 public:
  // Each takes a tensor and returns one in its forward().
  template <std::derived_from<Module>... Layers>
  explicit Sequential(Layers... layers) {
    (append(std::move(layers)), ...);
  }

  template <std::derived_from<Module> M>
  M& append(M layer) {
    M& added = add_module(std::to_string(size()), std::move(layer));
    stages_.push_back(
        {&added, [&added](const Tensor& x) { return added.forward(x); }});
    return added;
  }

  size_t size() const { return stages_.size(); }
  Module& operator[](size_t index) { return *stage(index).module; }
  const Module& operator[](size_t index) const { return *stage(index).module; }

  Tensor forward(const Tensor& input) const override;

 private:
  struct Stage {
    Module* module;
    std::function<Tensor(const Tensor&)> forward;
  };

  const Stage& stage(size_t index) const;

  std::vector<Stage> stages_;
};

}  // namespace tandem::nn
