// Activations, and the layers Identity, Flatten and Unflatten.
#pragma once

#include <cstdint>

#include "autograd/free_functions.h"
#include "nn/module.h"

namespace tandem::nn {

// NOLINTBEGIN(misc-unused-using-decls)
using tandem::log_softmax;
using tandem::relu;
using tandem::sigmoid;
using tandem::softmax;
using tandem::tanh;
// NOLINTEND(misc-unused-using-decls)

Tensor leaky_relu(const Tensor& input, double slope = 0.01);
Tensor softplus(const Tensor& input);

Tensor logsigmoid(const Tensor& input);
Tensor silu(const Tensor& input);
Tensor mish(const Tensor& input);
Tensor relu6(const Tensor& input);
Tensor hardsigmoid(const Tensor& input);
Tensor hardswish(const Tensor& input);

struct ELUOptions {
  double alpha = 1;
};
Tensor elu(const Tensor& input, ELUOptions options = {});

// The first half of `dim`, times the sigmoid of the second.
Tensor glu(const Tensor& input, int64_t dim = -1);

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
  explicit LeakyReLU(double slope = 0.01);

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

class Mish : public Layer {
 public:
  Tensor forward(const Tensor& input) const override { return mish(input); }
};

class ReLU6 : public Layer {
 public:
  Tensor forward(const Tensor& input) const override { return relu6(input); }
};

class Hardsigmoid : public Layer {
 public:
  Tensor forward(const Tensor& input) const override {
    return hardsigmoid(input);
  }
};

class Hardswish : public Layer {
 public:
  Tensor forward(const Tensor& input) const override {
    return hardswish(input);
  }
};

class Softplus : public Layer {
 public:
  Tensor forward(const Tensor& input) const override { return softplus(input); }
};

class LogSigmoid : public Layer {
 public:
  Tensor forward(const Tensor& input) const override {
    return logsigmoid(input);
  }
};

class ELU : public Layer {
 public:
  explicit ELU(ELUOptions options = {});
  Tensor forward(const Tensor& input) const override {
    return elu(input, options_);
  }

 private:
  ELUOptions options_;
};

class GLU : public Layer {
 public:
  explicit GLU(int64_t dim = -1);
  Tensor forward(const Tensor& input) const override {
    return glu(input, dim_);
  }

 private:
  int64_t dim_;
};

class Softmax : public Layer {
 public:
  explicit Softmax(int64_t dim);
  Tensor forward(const Tensor& input) const override {
    return input.softmax(dim_);
  }

 private:
  int64_t dim_;
};

class LogSoftmax : public Layer {
 public:
  explicit LogSoftmax(int64_t dim);
  Tensor forward(const Tensor& input) const override {
    return input.log_softmax(dim_);
  }

 private:
  int64_t dim_;
};

class GELU : public Layer {
 public:
  GELU() : GELU(GELUOptions{}) {}
  explicit GELU(GELUOptions options);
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
    return prelu(input, weight);
  }

  Tensor weight;
};

class Flatten : public Layer {
 public:
  Flatten() : Flatten(1) {}
  explicit Flatten(int64_t start_dim, int64_t end_dim = -1);

  Tensor forward(const Tensor& input) const override {
    return input.flatten(start_dim_, end_dim_);
  }

 private:
  int64_t start_dim_, end_dim_;
};

class Unflatten : public Layer {
 public:
  Unflatten(int64_t dim, const Shape& sizes);

  Tensor forward(const Tensor& input) const override {
    return input.unflatten(dim_, sizes_);
  }

 private:
  int64_t dim_;
  Shape sizes_;
};

}  // namespace tandem::nn
