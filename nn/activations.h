// Activations, and the layers Identity and Flatten.
#pragma once

#include <cstdint>

#include "nn/module.h"

namespace tandem::nn {

Tensor leaky_relu(const Tensor& input, double slope = 0.01);
Tensor softplus(const Tensor& input);

Tensor logsigmoid(const Tensor& input);
Tensor silu(const Tensor& input);

enum class Approximate { kNone, kTanh };
struct GELUOptions {
  Approximate approximate = Approximate::kNone;
};
Tensor gelu(const Tensor& input, GELUOptions options = {});

// A leaky ReLU whose slopes are `weight`: one, or one for each channel of
// [N, C, ...].
Tensor prelu(const Tensor& input, const Tensor& weight);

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

class Sigmoid : public Layer {
 public:
  Tensor forward(const Tensor& input) const override { return input.sigmoid(); }
};

class SiLU : public Layer {
 public:
  Tensor forward(const Tensor& input) const override { return silu(input); }
};

class GELU : public Layer {
 public:
  GELU() = default;
  explicit GELU(GELUOptions options) : options_(options) {}
  Tensor forward(const Tensor& input) const override {
    return gelu(input, options_);
  }

 private:
  GELUOptions options_;
};

class PReLU : public Layer {
 public:
  explicit PReLU(int64_t count = 1, double slope = 0.25);
  Tensor forward(const Tensor& input) const override {
    warn_if_reassigned();
    return prelu(input, weight);
  }

  Tensor weight;

 private:
  void warn_if_reassigned() const override {
    internal::check_members(*this, "PReLU", {{"weight", &weight}});
  }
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
