// Activations, and the layers Identity, Flatten and Unflatten.
#pragma once

#include <cstdint>

#include "autograd/free_functions.h"
#include "nn/function_layer.h"

namespace tandem::nn {

// NOLINTBEGIN(misc-unused-using-decls)
using tandem::log_softmax;
using tandem::relu;
using tandem::sigmoid;
using tandem::softmax;
using tandem::tanh;
// NOLINTEND(misc-unused-using-decls)

Tensor leaky_relu(const Tensor& input, double slope = 0.01);
Tensor logsigmoid(const Tensor& input);
Tensor silu(const Tensor& input);
Tensor mish(const Tensor& input);
Tensor relu6(const Tensor& input);
Tensor hardsigmoid(const Tensor& input);
Tensor hardswish(const Tensor& input);
Tensor hardtanh(const Tensor& input, double min = -1, double max = 1);
Tensor softsign(const Tensor& input);

// `value` where `input` is at most `limit`.
Tensor threshold(const Tensor& input, Scalar limit, Scalar value);

struct SoftplusOptions {
  double beta = 1;
  // Where beta x is above this, the result is x. With a beta of 1 it is not
  // applied from 20 on: the formula cannot overflow, and is within 3e-9 of x.
  double threshold = 20;
};
Tensor softplus(const Tensor& input, SoftplusOptions options = {});

struct ELUOptions {
  double alpha = 1;
};
Tensor elu(const Tensor& input, ELUOptions options = {});
Tensor celu(const Tensor& input, ELUOptions options = {});
Tensor selu(const Tensor& input);

struct GumbelSoftmaxOptions {
  double tau = 1;
  bool hard = false;  // One-hot values, with the gradient of the soft ones.
  int64_t dim = -1;
};
// A differentiable draw of one class (Jang et al., 2017).
Tensor gumbel_softmax(const Tensor& logits, GumbelSoftmaxOptions options = {});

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

class ReLU : public FunctionLayer<&Tensor::relu> {};
class Tanh : public FunctionLayer<&Tensor::tanh> {};
class Sigmoid : public FunctionLayer<&Tensor::sigmoid> {};
class SiLU : public FunctionLayer<silu> {};
class Mish : public FunctionLayer<mish> {};
class ReLU6 : public FunctionLayer<relu6> {};
class Hardsigmoid : public FunctionLayer<hardsigmoid> {};
class Hardswish : public FunctionLayer<hardswish> {};
class LogSigmoid : public FunctionLayer<logsigmoid> {};

class Softplus : public FunctionLayer<softplus, SoftplusOptions> {
 public:
  Softplus() : Softplus(SoftplusOptions{}) {}
  explicit Softplus(SoftplusOptions options);
};

class LeakyReLU : public FunctionLayer<leaky_relu, double> {
 public:
  explicit LeakyReLU(double slope = 0.01);
};

class ELU : public FunctionLayer<elu, ELUOptions> {
 public:
  explicit ELU(ELUOptions options = {});
};

class GLU : public FunctionLayer<glu, int64_t> {
 public:
  explicit GLU(int64_t dim = -1);
};

class GELU : public FunctionLayer<gelu, GELUOptions> {
 public:
  GELU() : GELU(GELUOptions{}) {}
  explicit GELU(GELUOptions options);
};

class Softmax : public Layer {
 public:
  explicit Softmax(int64_t dim);
  Tensor forward(const Tensor& x) const override { return x.softmax(dim_); }

 private:
  int64_t dim_;
};

class LogSoftmax : public Layer {
 public:
  explicit LogSoftmax(int64_t dim);
  Tensor forward(const Tensor& x) const override { return x.log_softmax(dim_); }

 private:
  int64_t dim_;
};

struct PReLUOptions {
  std::optional<Device> device;
  std::optional<DType> dtype;
};

class PReLU : public Layer {
 public:
  explicit PReLU(int64_t count = 1, double slope = 0.25,
                 const PReLUOptions& options = {});
  Tensor forward(const Tensor& input) const override {
    return prelu(input, weight);
  }

  Tensor weight;
};

class Identity : public Layer {
 public:
  Tensor forward(const Tensor& input) const override { return input; }
};

class Flatten : public FunctionLayer<&Tensor::flatten, int64_t, int64_t> {
 public:
  Flatten() : Flatten(1) {}
  explicit Flatten(int64_t start_dim, int64_t end_dim = -1);
};

class Unflatten : public FunctionLayer<&Tensor::unflatten, int64_t, Shape> {
 public:
  Unflatten(int64_t dim, const Shape& sizes);
};

}  // namespace tandem::nn
