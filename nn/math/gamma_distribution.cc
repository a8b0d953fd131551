// The gamma distribution's CDF, and its samples with their gradient. The work
// is the same for every element, so nothing reads a value or breaks a graph.
#include <cmath>
#include <numbers>

#include "autograd/factories.h"
#include "autograd/function.h"
#include "autograd/op_tools.h"
#include "autograd/ops.h"
#include "compiler/fusion.h"
#include "nn/math/special.h"

namespace tandem {
namespace {

// A quadrature of the density p over its tail below x or above it, whichever
// falls away from x. With t = x exp(s), the sum of `weights` times f(s) over
// the last dimension is the integral of f p dt over that tail, divided by x
// p(x).
struct GammaTail {
  Tensor is_upper, s, weights;
};

// The nodes are those of the exp-sinh rule (Takahasi and Mori, 1974), in units
// of the distance over which the density falls.
GammaTail gamma_tail(const Tensor& shape, const Tensor& point) {
  constexpr double kStep = 1.0 / 16, kQuarterPi = std::numbers::pi / 4;
  const Tensor up =
      arange(-3.5, 3.25, kStep, {DType::kFloat64, point.device()}).exp();
  const Tensor nodes = ((up - 1 / up) * kQuarterPi).exp();
  const Tensor widths = nodes * (up + 1 / up) * (kQuarterPi * kStep);

  const Tensor is_upper = point > maximum(shape, 0.1);
  const Tensor a = shape.unsqueeze(-1), x = point.unsqueeze(-1);
  const Tensor unit = (1 / ((a - x).abs() + minimum(a, x).sqrt())).detach();
  // The bound is far past the upper tail's end, and keeps exp(s) finite.
  const Tensor s =
      (where(is_upper.unsqueeze(-1), unit, -unit) * nodes).clamp_max(50);
  return {is_upper, s, (a * s - x * s.expm1()).exp() * unit * widths};
}

// How log x must move with the shape `a` for the CDF at x to stay as it is
// (Figurnov et al., 2018).
TensorList log_sample_gradient(const FunctionContext& context) {
  const Tensor a = context.saved(0), log_x = context.saved(1);
  const auto [is_upper, s, weights] = gamma_tail(a, log_x.exp());
  const Tensor moved =
      (((log_x - digamma(a)).unsqueeze(-1) + s) * weights).sum(-1);
  return {context.grad() * where(is_upper, moved, -moved)};
}

// Marsaglia and Tsang (2000), for shapes of at least 1. A trial passes 19 times
// in 20 or more, so all of them fail for 1 sample in 10^10.
Tensor draw_log_gamma(const Tensor& a) {
  constexpr int kTrials = 8;
  const Tensor d = a - 1.0 / 3, c = (9 * d).rsqrt();
  Tensor accepted = zeros_like(a);
  for (int trial = 0; trial < kTrials; ++trial) {
    const Tensor z = randn_like(a);
    const Tensor log_v = 3 * (c * z).log1p();  // A NaN fails the test.
    const Tensor bar = z * z / 2 + d * (log_v - log_v.expm1());
    accepted = where(rand_like(a).log() < bar, log_v, accepted);
  }
  return d.log() + accepted;
}

}  // namespace

Tensor gammainc(const Tensor& a, const Tensor& x) {
  const DType dtype = promote(internal::real_type_for("gammainc", a),
                              internal::real_type_for("gammainc", x));
  const Tensor is_inside = (a > 0) & (x > 0) & a.isfinite() & x.isfinite();
  const Tensor shape = where(is_inside, a.to(DType::kFloat64), 1);
  const Tensor point = where(is_inside, x.to(DType::kFloat64), 1);
  const GammaTail tail = gamma_tail(shape, point);
  const Tensor share = (shape * point.log() - point - lgamma(shape)).exp() *
                       tail.weights.sum(-1);
  const Tensor at_edge =
      where((a >= 0) & (x >= 0) & (a != x), (x > a).to(DType::kFloat64), NAN);
  return where(is_inside, where(tail.is_upper, 1 - share, share), at_edge)
      .to(dtype);
}

// A sample of a shape below 1 is one of a + 1, times a uniform one to the 1 /
// a.
Tensor internal::log_standard_gamma(const Tensor& concentration) {
  check_floating("standard_gamma", concentration);
  const Tensor a = concentration.to(DType::kFloat64).contiguous();
  const Tensor is_small = a < 1, raised = where(is_small, a + 1, a);
  const auto forward = [&](FunctionContext& context) {
    Tensor log_x;
    fused<32>([&] { log_x = draw_log_gamma(raised); });
    context.save_for_backward({raised, log_x});
    return log_x;
  };
  return custom_function("standard_gamma", {raised}, forward,
                         log_sample_gradient) +
         where(is_small, (-rand_like(a)).log1p() / a, 0);
}

Tensor standard_gamma(const Tensor& concentration) {
  const Tensor x = internal::log_standard_gamma(concentration).exp();
  return x.clamp_min(internal::smallest_normal(concentration.dtype()))
      .to(concentration.dtype());
}

}  // namespace tandem
