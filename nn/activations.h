// Layers without parameters.
#pragma once

#include <cstdint>

#include "nn/module.h"

namespace tandem::nn {

Tensor leaky_relu(const Tensor& input, double slope = 0.01);
Tensor softplus(const Tensor& input);

// Zeroes each element with probability `p`, and scales the rest by 1 / (1 - p).
Tensor dropout(const Tensor& input, double p = 0.5, bool training = true);

class ReLU : public Layer {
 public:
  Tensor forward(const Tensor& input) const override { return input.relu(); }
};

class Tanh : public Layer {
 public:
  Tensor forward(const Tensor& input) const override { return input.tanh(); }
};

class Identity : public Layer {
 public:
  Tensor forward(const Tensor& input) const override { return input; }
};

class LeakyReLU : public Layer {
 public:
  explicit LeakyReLU(double slope = 0.01) : slope_(slope) {}

  Tensor forward(const Tensor& input) const override {
    return leaky_relu(input, slope_);
  }

 private:
  double slope_;
};

class Dropout : public Layer {
 public:
  explicit Dropout(double p = 0.5);

  Tensor forward(const Tensor& input) const override {
    return dropout(input, p_, is_training());
  }

 private:
  double p_;
};

class Flatten : public Layer {
 public:
  Flatten() = default;
  explicit Flatten(int64_t start_dim, int64_t end_dim = -1)
      : start_dim_(start_dim), end_dim_(end_dim) {}

  Tensor forward(const Tensor& input) const override {
    return input.flatten(start_dim_, end_dim_);
  }

 private:
  int64_t start_dim_ = 1;
  int64_t end_dim_ = -1;
};

}  // namespace tandem::nn
