// Initialisers, as in torch.nn.init. Those that end in an underscore overwrite
// a tensor, which may be a parameter, and return it.
//
//   net.apply([](nn::Module& module) {
//     if (auto* conv = dynamic_cast<nn::Conv2d*>(&module)) {
//       nn::init::normal_(conv->weight, 0, 0.02);
//     }
//   });
#pragma once

#include <cstdint>

#include "autograd/tensor.h"

namespace tandem::nn::init {

enum class Nonlinearity { kLinear, kSigmoid, kTanh, kReLU, kLeakyReLU, kSELU };
enum class FanMode { kFanIn, kFanOut };

// A new tensor, uniform within 1 / sqrt(fan_in) of zero: the default for the
// weights and biases of linear, convolutional and recurrent layers.
Tensor default_uniform(const Shape& shape, int64_t fan_in,
                       const TensorOptions& options = {});

// Fills `tensor` with such values, unless it is undefined.
Tensor default_uniform_(const Tensor& tensor, int64_t fan_in);

// The recommended scale of the weights before a nonlinearity. `slope` is for
// kLeakyReLU.
double calculate_gain(Nonlinearity nonlinearity, double slope = 0.01);

Tensor constant_(const Tensor& tensor, double value);
Tensor zeros_(const Tensor& tensor);
Tensor ones_(const Tensor& tensor);
Tensor eye_(const Tensor& matrix);
Tensor uniform_(const Tensor& tensor, double low = 0, double high = 1);
Tensor normal_(const Tensor& tensor, double mean = 0, double std = 1);

struct TruncNormalOptions {
  double mean = 0;
  double std = 1;
  double a = -2;  // The bounds are values, and not multiples of std.
  double b = 2;
};

Tensor trunc_normal_(const Tensor& tensor,
                     const TruncNormalOptions& options = {});

// The initialisers below take weights of shape [out, in, ...].

Tensor xavier_uniform_(const Tensor& weight, double gain = 1);
Tensor xavier_normal_(const Tensor& weight, double gain = 1);

struct KaimingOptions {
  double a = 0;  // The slope of kLeakyReLU.
  FanMode mode = FanMode::kFanIn;
  Nonlinearity nonlinearity = Nonlinearity::kLeakyReLU;
};

Tensor kaiming_uniform_(const Tensor& weight,
                        const KaimingOptions& options = {});
Tensor kaiming_normal_(const Tensor& weight,
                       const KaimingOptions& options = {});

// Fills `weight`, flattened to [out, -1], so that its rows or its columns,
// whichever are fewer, are orthogonal and of norm `gain`.
Tensor orthogonal_(const Tensor& weight, double gain = 1);

}  // namespace tandem::nn::init
