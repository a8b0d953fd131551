#include "nn/activations.h"

#include <cfloat>
#include <numbers>

#include "autograd/factories.h"
#include "autograd/function.h"
#include "autograd/grad_mode.h"
#include "autograd/op_tools.h"
#include "autograd/ops.h"
#include "autograd/precision.h"

namespace tandem::nn {
namespace {

// The activations x F(x). Each gives F, and the activation's slope.

struct Silu {
  static Tensor gate(const Tensor& x) { return x.sigmoid(); }
  static Tensor slope(const Tensor& x, const Tensor& gate) {
    return (x * (1 - gate) + 1) * gate;
  }
};

// F is the normal distribution's CDF.
struct Gelu {
  static Tensor gate(const Tensor& x) {
    return (x * (1 / std::numbers::sqrt2)).erf() * 0.5 + 0.5;
  }
  static Tensor slope(const Tensor& x, const Tensor& gate) {
    constexpr double kPeak = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
    return x * ((x.square() * -0.5).exp() * kPeak) + gate;
  }
};

// (1 + tanh(u)) / 2 is the sigmoid of 2u.
struct TanhGelu {
  static constexpr double kLinear =
      2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  static constexpr double kCubic = 0.044715 * kLinear;

  static Tensor gate(const Tensor& x) {
    return (x * (x.square() * kCubic + kLinear)).sigmoid();
  }
  static Tensor slope(const Tensor& x, const Tensor& gate) {
    // The gate's factors come first, so that x^3 cannot overflow.
    return (1 - gate) * gate * x * (x.square() * (3 * kCubic) + kLinear) + gate;
  }
};

// It saves only its input, in that tensor's own type.
template <class Activation>
Tensor smooth(OpName op, const Tensor& input) {
  check_floating(op, input);
  const auto forward = [&](FunctionContext& context) {
    context.save_for_backward({input});
    return in_float32(op, input,
                      [](const Tensor& x) { return x * Activation::gate(x); });
  };
  const auto backward = [](const FunctionContext& context) -> TensorList {
    const Tensor x = widened(context.saved(0));
    return {Activation::slope(x, Activation::gate(x)) * context.grad()};
  };
  return in_one_pass(input, [&] {
    return custom_function(op, {input}, forward, backward, {.pure = true});
  });
}

}  // namespace

// Its own gradient saves only a byte for each element, and is half as many ops.
Tensor leaky_relu(const Tensor& input, double slope) {
  check_floating("leaky_relu", input);
  const auto forward = [&](FunctionContext& context) {
    const Tensor positive = input > 0;
    context.save_for_backward({positive});
    context.save_scalars({slope});
    return where(positive, input, input * slope);
  };
  const auto backward = [](const FunctionContext& context) -> TensorList {
    const Tensor& g = context.grad();
    return {where(context.saved(0), g, g * context.scalar(0))};
  };
  return in_one_pass(input, [&] {
    return with_zero_curvature(custom_function("leaky_relu", {input}, forward,
                                               backward, {.pure = true}));
  });
}

// The formula that cannot overflow has two kinks at 0 which cancel, so the
// chain rule would give the wrong gradient there.
Tensor softplus(const Tensor& input, SoftplusOptions options) {
  check_floating("softplus", input);
  return in_float32("softplus", input, [&](const Tensor& x) {
    if (options.beta != 1 || options.threshold < 20) {
      const Tensor scaled = x * options.beta;
      return where(scaled > options.threshold, x,
                   softplus(scaled) / options.beta);
    }
    const auto forward = [&](FunctionContext& context) {
      context.save_for_backward({x});
      return x.relu() + (-x.abs()).exp().log1p();
    };
    const auto backward = [](const FunctionContext& context) -> TensorList {
      return {context.grad() * context.saved(0).sigmoid()};
    };
    return custom_function("softplus", {x}, forward, backward, {.pure = true});
  });
}

Tensor logsigmoid(const Tensor& input) {
  check_floating("logsigmoid", input);
  return in_float32("logsigmoid", input,
                    [](const Tensor& x) { return -softplus(-x); });
}

Tensor silu(const Tensor& input) { return smooth<Silu>("silu", input); }

Tensor mish(const Tensor& input) {
  check_floating("mish", input);
  return in_float32("mish", input,
                    [](const Tensor& x) { return x * softplus(x).tanh(); });
}

// Unlike clamp, it passes the gradient on at a NaN.
Tensor relu6(const Tensor& input) {
  return in_one_pass(input, [&] {
    const Tensor positive = input.relu();
    return where(positive >= 6, 6, positive);
  });
}

Tensor hardsigmoid(const Tensor& input) {
  check_floating("hardsigmoid", input);
  return in_float32("hardsigmoid", input,
                    [](const Tensor& x) { return (x + 3).clamp(0, 6) / 6; });
}

// The chain rule would multiply an infinite input by a slope of 0.
Tensor hardswish(const Tensor& input) {
  check_floating("hardswish", input);
  const auto backward = [](const FunctionContext& context) -> TensorList {
    const Tensor x = context.saved(0);
    return {context.grad() *
            where(x < 3, where(x > -3, x * (1.0 / 3) + 0.5, 0), 1)};
  };
  return in_float32("hardswish", input, [&](const Tensor& x) {
    const auto forward = [&](FunctionContext& context) {
      context.save_for_backward({x});
      return x * (x + 3).clamp(0, 6) / 6;
    };
    return custom_function("hardswish", {x}, forward, backward, {.pure = true});
  });
}

Tensor elu(const Tensor& input, ELUOptions options) {
  check_floating("elu", input);
  // As in PyTorch, the slope at 0 is alpha, and its derivative is 0.
  const auto backward = [](const FunctionContext& context) -> TensorList {
    const Tensor x = context.saved(0);
    return {context.grad() *
            where(x <= 0, where(x < 0, x, 0).exp() * context.scalar(0), 1)};
  };
  return in_float32("elu", input, [&](const Tensor& x) {
    const auto forward = [&](FunctionContext& context) {
      context.save_for_backward({x});
      context.save_scalars({options.alpha});
      return where(x > 0, x, x.expm1() * options.alpha);
    };
    return custom_function("elu", {x}, forward, backward, {.pure = true});
  });
}

Tensor celu(const Tensor& input, ELUOptions options) {
  check_floating("celu", input);
  if (options.alpha == 0) {
    fail("celu: alpha must not be 0");
  }
  return in_float32("celu", input, [&](const Tensor& x) {
    const Tensor bends = x <= 0;
    return where(
        bends, (where(bends, x, 0) / options.alpha).expm1() * options.alpha, x);
  });
}

Tensor selu(const Tensor& input) {
  check_floating("selu", input);
  return in_float32("selu", input, [](const Tensor& x) {
    return elu(x, {1.6732632423543772}) * 1.0507009873554805;
  });
}

Tensor hardtanh(const Tensor& input, double min, double max) {
  if (min > max) {
    fail("hardtanh: the minimum ", min, " is above the maximum ", max);
  }
  return in_one_pass(check_defined("hardtanh", input),
                     [&] { return input.clamp(min, max).to(input.dtype()); });
}

Tensor softsign(const Tensor& input) {
  return in_float32("softsign", input,
                    [](const Tensor& x) { return x / (x.abs() + 1); });
}

Tensor threshold(const Tensor& input, Scalar limit, Scalar value) {
  return in_one_pass(check_defined("threshold", input),
                     [&] { return input.masked_fill(input <= limit, value); });
}

Tensor gumbel_softmax(const Tensor& logits, GumbelSoftmaxOptions options) {
  check_floating("gumbel_softmax", logits);
  return in_float32("gumbel_softmax", logits, [&](const Tensor& x) {
    const Tensor noise = -(-rand_like(x).clamp(FLT_MIN).log()).log();
    const Tensor soft = ((x + noise) / options.tau).softmax(options.dim);
    return options.hard ? zeros_like(soft).scatter(
                              options.dim, soft.argmax(options.dim, true), 1) +
                              (soft - soft.detach())
                        : soft;
  });
}

Tensor glu(const Tensor& input, int64_t dim) {
  check_floating("glu", input);
  if (input.dim() == 0 || input.size(dim) % 2 != 0) {
    fail("glu: dimension ", dim, " of shape ", input.shape(),
         " must have an even size");
  }
  return in_float32("glu", input, [&](const Tensor& x) {
    const Tensors halves = x.split({x.size(dim) / 2, x.size(dim) / 2}, dim);
    return halves[0] * halves[1].sigmoid();
  });
}

namespace {

// At 0, PyTorch's first derivative is that of the negative side, but its second
// derivatives are those of the positive one.
TensorList prelu_backward(const FunctionContext& context) {
  const Tensor x = context.saved(0), &g = context.grad();
  Tensor x_grad;
  if (context.needs_input_grad(0)) {
    const Tensor leaked = g * context.saved(1);
    x_grad = where(x > 0, g, leaked);
    if (is_grad_enabled()) {
      x_grad = where(x == 0, leaked.detach() + (g - g.detach()), x_grad);
    }
  }
  return {x_grad,
          context.needs_input_grad(1) ? where(x >= 0, 0, g * x) : Tensor()};
}

}  // namespace

Tensor gelu(const Tensor& input, GELUOptions options) {
  return options.approximate == Approximate::kNone
             ? smooth<Gelu>("gelu", input)
             : smooth<TanhGelu>("gelu", input);
}

Tensor prelu(const Tensor& input, const Tensor& weight) {
  if (is_autocast_enabled()) {
    return with_autocast("prelu", prelu, input, weight);
  }
  const Shape& shape = shape_of("prelu", input);
  const int64_t count = numel(shape_of("prelu", weight));
  Shape along = Shape::filled(shape.size(), 1);
  if (count != 1) {
    if (shape.size() < 2 || weight.shape() != Shape{shape[1]}) {
      fail("prelu: weight ", weight.shape(), " must hold one slope, ",
           "or one for each channel of ", shape);
    }
    along[1] = count;
  }
  const Tensor slopes = weight.reshape(along);
  const auto forward = [&](FunctionContext& context) {
    context.save_for_backward({input, slopes});
    return where(input > 0, input, input * slopes);
  };
  return in_one_pass(input, [&] {
    return with_zero_curvature(custom_function(
        "prelu", {input, slopes}, forward, prelu_backward, {.pure = true}));
  });
}

Softplus::Softplus(SoftplusOptions options)
    : FunctionLayer(
          this, repr("beta=", options.beta, ", threshold=", options.threshold),
          options) {}

LeakyReLU::LeakyReLU(double slope)
    : FunctionLayer(this, repr("negative_slope=", slope), slope) {}

ELU::ELU(ELUOptions options)
    : FunctionLayer(this, repr("alpha=", options.alpha), options) {}

GLU::GLU(int64_t dim) : FunctionLayer(this, repr("dim=", dim), dim) {}

GELU::GELU(GELUOptions options)
    : FunctionLayer(this,
                    options.approximate == Approximate::kNone
                        ? "approximate='none'"
                        : "approximate='tanh'",
                    options) {}

Softmax::Softmax(int64_t dim) : dim_(dim) {
  set_constructor<Softmax>(dim);
  set_extra_repr("dim=", dim);
}

LogSoftmax::LogSoftmax(int64_t dim) : dim_(dim) {
  set_constructor<LogSoftmax>(dim);
  set_extra_repr("dim=", dim);
}

PReLU::PReLU(int64_t count, double slope, const PReLUOptions& options) {
  add_parameter("weight", &PReLU::weight,
                full({count}, slope, {options.dtype, options.device}));
  set_constructor<PReLU>(count, slope, options);
  set_extra_repr("num_parameters=", count);
}

Flatten::Flatten(int64_t start_dim, int64_t end_dim)
    : FunctionLayer(this, repr("start_dim=", start_dim, ", end_dim=", end_dim),
                    start_dim, end_dim) {}

Unflatten::Unflatten(int64_t dim, const Shape& sizes)
    : FunctionLayer(this, repr("dim=", dim, ", unflattened_size=", sizes), dim,
                    sizes) {}

}  // namespace tandem::nn
