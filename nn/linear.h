// The fully connected layer.
#pragma once

#include <cstdint>

#include "nn/module.h"

namespace tandem::nn {

// input [..., in] times the transpose of weight [out, in], plus bias [out].
Tensor linear(const Tensor& input, const Tensor& weight,
              const Tensor& bias = {});

struct LinearOptions {
  bool bias = true;
};

class Linear : public Layer {
 public:
  Linear(int64_t in_features, int64_t out_features, LinearOptions options = {});

  Tensor forward(const Tensor& input) const override {
    return linear(input, weight, bias);
  }

  Tensor weight, bias;
};

}  // namespace tandem::nn
