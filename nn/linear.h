// The fully connected layer.
#pragma once

#include <cstdint>
#include <optional>

#include "nn/module.h"

namespace tandem::nn {

// input [..., in] times the transpose of weight [out, in], plus bias [out].
Tensor linear(const Tensor& input, const Tensor& weight,
              const Tensor& bias = {});

// For each of weight's [out, in1, in2] matrices, left [..., in1] times it times
// right [..., in2], plus bias [out].
Tensor bilinear(const Tensor& left, const Tensor& right, const Tensor& weight,
                const Tensor& bias = {});

struct LinearOptions {
  bool bias = true;
  // Of the parameters, here and in every layer's options. On Device::meta()
  // they take neither memory nor time: see load_state_dict() and to_empty().
  std::optional<Device> device;
  std::optional<DType> dtype;
};

class Linear : public Layer {
 public:
  Linear(int64_t in_features, int64_t out_features, LinearOptions options = {});

  // Shares the given tensors, for example to tie an Embedding's weight.
  explicit Linear(const Tensor& weight, const Tensor& bias = {});

  Tensor forward(const Tensor& input) const override {
    return forward_with(input, weight);
  }

  Tensor weight, bias;

 protected:
  // forward() with a substitute weight, for SpectralNorm and WeightNorm.
  Tensor forward_with(const Tensor& input, const Tensor& matrix) const {
    return linear(input, matrix, bias);
  }

 private:
  void describe(int64_t in_features, int64_t out_features);
};

}  // namespace tandem::nn
