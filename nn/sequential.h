// Modules applied one after another. Their state keys are "0", "1" and so on.
#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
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
    M& added = add_module(key, std::move(layer));
    stages_.push_back({key, &added, &call<M>, &append_like<M>});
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
    Tensor (*call)(Module&, const Tensor&);
    void (*append_like)(Sequential&, const Stage&);  // For clone().
  };

  template <class M>
  static Tensor call(Module& module, const Tensor& x) {
    if constexpr (std::derived_from<M, Layer>) {
      return static_cast<Layer&>(module)(x);
    } else {
      return internal::naming_errors(module, [&]() -> Tensor {
        return static_cast<M&>(module).forward(x);
      });
    }
  }
  template <class M>
  static void append_like(Sequential& to, const Stage& stage) {
    to.append(stage.key, internal::construct_like<M>(*stage.module));
  }

  void start_empty();
  void catch_up_with(const Module& original) override;
  const Stage& stage(size_t index) const;

  std::vector<Stage> stages_;
};

}  // namespace tandem::nn
