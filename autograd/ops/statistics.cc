// Variances, norms and distances.
#include <algorithm>
#include <cmath>

#include "autograd/ops.h"
#include "autograd/ops/checks.h"
#include "autograd/ops/precision.h"
#include "autograd/tape/rule_node.h"
#include "tensor/fail.h"
#include "tensor/warnings.h"

namespace tandem {
namespace {

using internal::check_floating;

// The root of `power`, with a gradient of 0 at 0.
Tensor root(const Tensor& power, double degree) {
  const Tensor is_zero = power == 0;
  const Tensor safe = where(is_zero, 1, power);
  return where(is_zero, 0, degree == 2 ? safe.sqrt() : safe.pow(1 / degree));
}

Tensor variance(const char* op, const Tensor& x, const Dims& dims,
                const VarOptions& options) {
  check_floating(op, x);
  const Tensor squares =
      (x - x.mean(dims, true)).square().sum(dims, options.keepdim);
  const int64_t count = x.numel() / std::max<int64_t>(squares.numel(), 1);
  if (count <= options.correction) {
    internal::warn(
        internal::concat(op, ": degrees of freedom"),
        internal::concat(op, ": a correction of ", options.correction,
                         " leaves no degrees of freedom among ", count,
                         " values of shape ", x.shape(),
                         ", so the result is not finite"));
  }
  return squares / std::max(count - options.correction, 0.0);
}

Tensor norm_below_one(const Tensor& x, double p, const Dims& dims,
                      bool keepdim) {
  if (p == 0) {  // A count, whose gradient is undefined.
    return internal::with_rule("norm", {internal::track(x)},
                               (x != 0).sum(dims, keepdim).to(x.dtype()),
                               [](const Tensor&, size_t) { return Tensor(); });
  }
  // The power's slope is infinite at 0, where the gradient is to be 0.
  const Tensor is_zero = x == 0;
  const Tensor total =
      where(is_zero, std::pow(0.0, p), where(is_zero, 1, x.abs()).pow(p))
          .sum(dims, keepdim);
  if (p < 0 && x.numel() == 0 && total.numel() > 0) {
    internal::fail("norm: p is ", p, ", so it needs values, but the shape is ",
                   x.shape());
  }
  return p > 0 ? root(total, p) : total.pow(1 / p);
}

}  // namespace

Tensor Tensor::var(const Dims& dims, const VarOptions& options) const {
  if (internal::is_half(*this)) {
    return internal::widened(*this).var(dims, options).to(dtype());
  }
  return variance("var", *this, dims, options);
}

Tensor Tensor::std(const Dims& dims, const VarOptions& options) const {
  if (internal::is_half(*this)) {
    return internal::widened(*this).std(dims, options).to(dtype());
  }
  return root(variance("std", *this, dims, options), 2);
}

Tensor Tensor::norm(double p, const Dims& dims, bool keepdim) const {
  if (internal::is_half(*this)) {
    return internal::rounded(internal::widened(*this).norm(p, dims, keepdim),
                             dtype());
  }
  check_floating("norm", *this);
  if (std::isnan(p)) {
    internal::fail("norm: p is NaN");
  }
  if (p == 1) {
    return abs().sum(dims, keepdim);
  }
  if (std::isinf(p)) {
    return p > 0 ? abs().amax(dims, keepdim) : abs().amin(dims, keepdim);
  }
  if (p < 1) {
    return norm_below_one(*this, p, dims, keepdim);
  }
  return root((p == 2 ? square() : abs().pow(p)).sum(dims, keepdim), p);
}

Tensor cdist(const Tensor& a, const Tensor& b, CdistOptions options) {
  // Up to this many rows PyTorch takes the differences, which is more exact.
  constexpr int64_t kFewRows = 25;
  check_floating("cdist", a);
  check_floating("cdist", b);
  if (internal::is_half(a) || internal::is_half(b)) {
    return internal::rounded(
        cdist(internal::widened(a), internal::widened(b), options),
        internal::promote(a.dtype(), b.dtype()));
  }
  const internal::WithoutAutocast off;
  if (a.dim() < 2 || b.dim() < 2 || a.size(-1) != b.size(-1)) {
    internal::fail("cdist: expected [..., P, M] and [..., R, M], but got ",
                   a.shape(), " and ", b.shape());
  }
  if (!(options.p >= 0)) {
    internal::fail("cdist: p must not be negative, but is ", options.p);
  }
  if (options.p != 2 || std::max(a.size(-2), b.size(-2)) <= kFewRows) {
    const Tensor gaps = a.unsqueeze(-2) - b.unsqueeze(-3);
    // Unlike norm's, this count has a gradient of zeros.
    return options.p == 0 ? gaps.abs().ceil().clamp_max(1).sum(-1)
                          : gaps.norm(options.p, -1);
  }
  const Tensor lengths =
      a.square().sum(-1, true) + b.square().sum(-1).unsqueeze(-2);
  return root((lengths - 2 * matmul(a, b.transpose(-2, -1))).relu(), 2);
}

}  // namespace tandem
