// The inverse of erf, which the C library lacks: a guess, and then Halley's
// method.
#include <cmath>
#include <numbers>

#include "autograd/ops.h"
#include "autograd/ops/checks.h"
#include "autograd/ops/closed_form.h"
#include "autograd/ops/precision.h"
#include "autograd/tape/tensor_impl.h"

namespace tandem {
namespace {

using internal::JointTerms;
using internal::TensorList;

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
  return where(x.abs() == 1, x * INFINITY, y);
}

TensorList gradient(const JointTerms& t) {
  return {t.g[0] * slope_at(t.outputs[0])};
}

}  // namespace

Tensor Tensor::erfinv() const {
  if (internal::is_half(*this)) {
    return internal::rounded(internal::widened(*this).erfinv(), dtype());
  }
  const DType given = internal::array_of(*this, "erfinv").dtype();
  const DType dtype = internal::is_floating(given) ? given : DType::kFloat32;
  // Near 1, erf is too flat for float32 to find the root.
  return internal::with_closed_form(
      "erfinv", {*this}, {internal::reads_result(0), gradient}, {},
      [&] { return TensorList{solve(to(DType::kFloat64)).to(dtype)}; })[0];
}

Tensor Tensor::erfinv_() const {
  internal::check_floating("erfinv_", *this);
  return copy_(erfinv());
}

}  // namespace tandem
