// Variances, norms and distances.
#include <algorithm>
#include <cmath>

#include "autograd/ops/common.h"

namespace tandem {
namespace {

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
    return attach_function(
        "norm", {track(x)}, (x != 0).sum(dims, keepdim).to(x.dtype()),
        [](const FunctionContext&) { return TensorList(1); });
  }
  // The power's slope is infinite at 0, where the gradient is to be 0.
  const Tensor is_zero = x == 0;
  const Tensor total =
      where(is_zero, std::pow(0.0, p), where(is_zero, 1, x.abs()).pow(p))
          .sum(dims, keepdim);
  if (p < 0 && x.numel() == 0 && total.numel() > 0) {
    fail("norm: p is ", p, ", so it needs values, but the shape is ",
         x.shape());
  }
  return p > 0 ? root(total, p) : total.pow(1 / p);
}

Tensor distances(const Tensor& a, const Tensor& b, double p) {
  // Up to this many rows PyTorch takes the differences, which is more exact.
  constexpr int64_t kFewRows = 25;
  const AutocastGuard off(DType::kFloat32);
  if (p != 2 || std::max(a.size(-2), b.size(-2)) <= kFewRows) {
    const Tensor gaps = a.unsqueeze(-2) - b.unsqueeze(-3);
    // Unlike norm's, this count has a gradient of zeros.
    return p == 0 ? gaps.abs().ceil().clamp_max(1).sum(-1) : gaps.norm(p, -1);
  }
  const Tensor lengths =
      a.square().sum(-1, true) + b.square().sum(-1).unsqueeze(-2);
  return root((lengths - 2 * matmul(a, b.transpose(-2, -1))).relu(), 2);
}

}  // namespace

Tensor Tensor::var(const Dims& dims, const VarOptions& options) const {
  return in_float32("var", *this, [&](const Tensor& x) {
    return variance("var", x, dims, options);
  });
}

Tensor Tensor::std(const Dims& dims, const VarOptions& options) const {
  return in_float32("std", *this, [&](const Tensor& x) {
    return root(variance("std", x, dims, options), 2);
  });
}

Tensor Tensor::norm(double p, const Dims& dims, bool keepdim) const {
  check_floating("norm", *this);
  if (std::isnan(p)) {
    fail("norm: p is NaN");
  }
  return in_float32("norm", *this, [&](const Tensor& x) {
    if (p == 1) {
      return x.abs().sum(dims, keepdim);
    }
    if (std::isinf(p)) {
      return p > 0 ? x.abs().amax(dims, keepdim) : x.abs().amin(dims, keepdim);
    }
    if (p < 1) {
      return norm_below_one(x, p, dims, keepdim);
    }
    return root((p == 2 ? x.square() : x.abs().pow(p)).sum(dims, keepdim), p);
  });
}

Tensor cdist(const Tensor& a, const Tensor& b, CdistOptions options) {
  check_floating("cdist", a);
  check_floating("cdist", b);
  if (a.dim() < 2 || b.dim() < 2 || a.size(-1) != b.size(-1)) {
    fail("cdist: expected [..., P, M] and [..., R, M], but got ", a.shape(),
         " and ", b.shape());
  }
  if (!(options.p >= 0)) {
    fail("cdist: p must not be negative, but is ", options.p);
  }
  return in_float32("cdist", a, b, [&](const Tensor& x, const Tensor& y) {
    return distances(x, y, options.p);
  });
}

}  // namespace tandem
