// Each function reflects a negative argument, raises a small one by its
// recurrence, and then sums its asymptotic series.
#include "nn/math/special.h"

#include <cfloat>
#include <cmath>
#include <iterator>
#include <numbers>

#include "autograd/factories.h"
#include "autograd/function.h"
#include "autograd/op_tools.h"
#include "autograd/ops.h"
#include "compiler/fusion.h"

namespace tandem {
namespace {

using std::numbers::pi;

constexpr int kShift = 10;  // From here on, the series are exact in float64.
// The Bernoulli numbers B2, B4 and so on.
constexpr double kBernoulli[] = {1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                 5.0 / 66, -691.0 / 2730, 7.0 / 6};

// The sum over k from 1 of B2k / divisor(2k) / z^(2k - 2).
Tensor bernoulli_series(const Tensor& z, double (*divisor)(double)) {
  const Tensor step = 1 / (z * z);
  Tensor sum = zeros_like(z);
  for (size_t k = std::size(kBernoulli); k > 0; --k) {
    sum = sum * step + kBernoulli[k - 1] / divisor(2.0 * k);
  }
  return sum;
}

// π times the distance from the nearest integer, which keeps its digits.
Tensor angle_of(const Tensor& x) { return (x - x.round()) * pi; }

Tensor log_gamma(const Tensor& x) {
  const Tensor y = where(x < 0, 1 - x, x), is_small = y < kShift;
  Tensor product = y;
  for (int k = 1; k < kShift; ++k) {
    product = product * (y + k);
  }
  const Tensor z = where(is_small, y + kShift, y);
  const Tensor stirling =
      (z - 0.5) * z.log() - z + std::log(2 * pi) / 2 +
      bernoulli_series(z, [](double n) { return n * (n - 1); }) / z;
  const Tensor of_y = stirling - where(is_small, product.abs(), 1).log();
  const Tensor result =
      where(x < 0, std::log(pi) - angle_of(x).sin().abs().log() - of_y, of_y);
  return where(x.isinf(), INFINITY, where((x == 1) | (x == 2), 0, result));
}

Tensor psi(const Tensor& x) {
  const Tensor y = where(x < 0, 1 - x, x), z = y + kShift;
  Tensor of_y = z.log() - 0.5 / z -
                bernoulli_series(z, [](double n) { return n; }) / (z * z);
  for (int k = kShift - 1; k > 0; --k) {
    of_y = of_y - 1 / (y + k);
  }
  of_y = of_y - 1 / y;
  return where(x < 0, where(x == x.floor(), NAN, of_y - pi / angle_of(x).tan()),
               of_y);
}

// Autograd differentiates this one, so both branches are finite.
Tensor trigamma(const Tensor& x) {
  const Tensor y = where(x < 0, 1 - x, x), z = y + kShift;
  Tensor of_y =
      (1 + (0.5 + bernoulli_series(z, [](double) { return 1.0; }) / z) / z) / z;
  for (int k = 0; k < kShift; ++k) {
    of_y = of_y + 1 / (y + k).square();
  }
  const Tensor sine = angle_of(where(x < 0, x, 0.5)).sin();
  return where(x < 0, (pi / sine).square() - of_y, of_y);
}

template <Tensor (*kFunction)(const Tensor&)>
Tensor with_derivative(OpName name, const Tensor& x,
                       BackwardFunction backward) {
  const DType dtype = internal::real_type_for(name, x);
  const auto forward = [&](FunctionContext& context) {
    context.save_for_backward({x});
    Tensor y;
    fused<32>([&] { y = kFunction(x.to(DType::kFloat64)).to(dtype); });
    return y;
  };
  return custom_function(name, {x}, forward, backward);
}

}  // namespace

DType internal::real_type_for(const char* op, const Tensor& x) {
  return is_floating(check_defined(op, x).dtype()) ? x.dtype()
                                                   : get_default_dtype();
}

double internal::smallest_normal(DType dtype) {
  return dtype == DType::kFloat64   ? DBL_MIN
         : dtype == DType::kFloat16 ? 0x1p-14
                                    : FLT_MIN;
}

Tensor lgamma(const Tensor& x) {
  return with_derivative<log_gamma>(
      "lgamma", x, [](const FunctionContext& context) -> TensorList {
        return {context.grad() * digamma(context.saved(0))};
      });
}

Tensor digamma(const Tensor& x) {
  return with_derivative<psi>(
      "digamma", x, [](const FunctionContext& context) -> TensorList {
        return {context.grad() *
                trigamma(context.saved(0).to(DType::kFloat64))};
      });
}

}  // namespace tandem
