// Pointwise functions beyond Tensor's methods. Operands broadcast and promote,
// and a function of reals gives the default type for integers.
#pragma once

#include <optional>

#include "autograd/tensor.h"

namespace tandem {

Tensor log10(const Tensor& x);
Tensor exp2(const Tensor& x);
Tensor sinh(const Tensor& x);
Tensor cosh(const Tensor& x);
Tensor asin(const Tensor& x);
Tensor acos(const Tensor& x);
Tensor atan(const Tensor& x);
Tensor asinh(const Tensor& x);
Tensor acosh(const Tensor& x);
Tensor erfc(const Tensor& x);  // 1 - erf(x), exact far into the tail.
Tensor deg2rad(const Tensor& x);
Tensor rad2deg(const Tensor& x);
Tensor trunc(const Tensor& x);  // Rounds towards zero.
Tensor frac(const Tensor& x);   // What that drops.

struct RoundOptions {
  int64_t decimals = 0;  // If negative, it rounds to tens, hundreds and so on.
};

Tensor round(const Tensor& x, RoundOptions options);

struct LogitOptions {
  std::optional<double> eps;  // Clamps x to [eps, 1 - eps] first.
};

Tensor logit(const Tensor& x, LogitOptions options = {});

Tensor hypot(const Tensor& a, const Tensor& b);
Tensor logaddexp(const Tensor& a, const Tensor& b);
// x log(y), but 0 where x is.
Tensor xlogy(const TensorOrScalar& x, const TensorOrScalar& y);
// The remainder with the sign of `a`, as in C.
Tensor fmod(const Tensor& a, const TensorOrScalar& b);

// In these two, -0 is negative and no NaN is.
Tensor signbit(const Tensor& x);
Tensor copysign(const Tensor& x, const TensorOrScalar& sign);

enum class RoundingMode { kNone, kTrunc, kFloor };
struct DivOptions {
  RoundingMode rounding_mode = RoundingMode::kNone;
};

// A rounded quotient of integers is an integer. Of reals, its gradient is 0.
Tensor div(const Tensor& a, const TensorOrScalar& b, DivOptions options);

// One of the bounds may be undefined.
Tensor clamp(const Tensor& x, const Tensor& min, const Tensor& max = {});

// Bool tensors. Whatever is not 0 is true.
Tensor logical_and(const Tensor& a, const Tensor& b);
Tensor logical_or(const Tensor& a, const Tensor& b);
Tensor logical_xor(const Tensor& a, const Tensor& b);

// Of integers or bools.
Tensor bitwise_and(const TensorOrScalar& a, const TensorOrScalar& b);
Tensor bitwise_or(const TensorOrScalar& a, const TensorOrScalar& b);
Tensor bitwise_xor(const TensorOrScalar& a, const TensorOrScalar& b);
// Of integers. A count that is negative or too large shifts every bit out.
Tensor bitwise_left_shift(const TensorOrScalar& a, const TensorOrScalar& count);
Tensor bitwise_right_shift(const TensorOrScalar& a,
                           const TensorOrScalar& count);

Tensor isposinf(const Tensor& x);
Tensor isneginf(const Tensor& x);

struct CloseOptions {
  double rtol = 1e-5;
  double atol = 1e-8;
  bool equal_nan = false;
};

// Where |a - b| <= atol + rtol |b|, for two tensors of one type.
Tensor isclose(const Tensor& a, const Tensor& b, CloseOptions options = {});

// These two read their answer, which is a graph break.
bool allclose(const Tensor& a, const Tensor& b, CloseOptions options = {});
bool equal(const Tensor& a, const Tensor& b);  // In shape and in values.

}  // namespace tandem
