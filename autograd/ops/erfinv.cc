// The inverse of erf, which the C library lacks: a guess, and then Halley's
// method.
#include <cmath>
#include <numbers>

#include "autograd/ops/common.h"

namespace tandem {
namespace {

// The slope of erfinv where its value is `y`.
Tensor slope_at(const Tensor& y) {
  return y.square().exp() * (0.5 / std::numbers::inv_sqrtpi);
}

// Winitzki's approximation, which is within 0.2%.
Tensor guess(const Tensor& x) {
  constexpr double kShape = 0.147;
  const Tensor log = x.log1p() + (-x).log1p();
  const Tensor middle = log / 2 + 2 / (std::numbers::pi * kShape);
  return x.sign() *
         ((middle.square() - log / kShape).sqrt() - middle).abs().sqrt();
}

Tensor solve(const Tensor& x) {
  Tensor y = guess(x);
  for (int round = 0; round < 3; ++round) {
    const Tensor newton = (y.erf() - x) * slope_at(y);
    y = y - newton / (1 + y * newton);
  }
  return where(x.abs() == 1, x * INFINITY, where(x == 0, x, y));  // Keeps -0.
}

TensorList erfinv_gradient(const FunctionContext& context) {
  return {context.grad() * slope_at(context.saved(0))};
}

}  // namespace

Tensor Tensor::erfinv() const {
  return in_float32(
      "erfinv", check_defined("erfinv", *this), [](const Tensor& x) {
        const auto forward = [&](FunctionContext& context) {
          // Near 1, erf is too flat for float32 to find the root.
          Tensor y =
              solve(x.to(DType::kFloat64))
                  .to(is_floating(x.dtype()) ? x.dtype() : get_default_dtype());
          context.save_for_backward({y});
          return y;
        };
        return custom_function("erfinv", {x}, forward, erfinv_gradient,
                               {.pure = true});
      });
}

Tensor Tensor::erfinv_() const {
  check_floating("erfinv_", *this);
  return copy_(erfinv());
}

}  // namespace tandem
