// The base of a layer that has no tensors. It keeps its constructor's
// arguments, and its forward() is kFunction(input, arguments...):
//
//   struct GLU : FunctionLayer<glu, int64_t> {
//     GLU(int64_t dim) : FunctionLayer(this, repr("dim=", dim), dim) {}
//   };
#pragma once

#include <functional>
#include <string>
#include <tuple>

#include "nn/module.h"

namespace tandem::nn {

template <auto kFunction, class... Arguments>
class FunctionLayer : public Layer {
 public:
  Tensor forward(const Tensor& input) const override {
    const auto call = [&](const Arguments&... arguments) {
      return std::invoke(kFunction, input, arguments...);
    };
    return std::apply(call, arguments_);
  }

 protected:
  FunctionLayer() = default;

  // The type of `self` tells clone() which class to construct.
  template <class Self>
  FunctionLayer(const Self* /*self*/, const std::string& extra_repr,
                const Arguments&... arguments)
      : arguments_(arguments...) {
    set_constructor<Self>(arguments...);
    set_extra_repr(extra_repr);
  }

 private:
  std::tuple<Arguments...> arguments_;
};

}  // namespace tandem::nn
