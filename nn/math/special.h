// The gamma function and its kin. They compute in float64, whatever the type.
#pragma once

#include "autograd/tensor.h"

namespace tandem {

Tensor lgamma(const Tensor& x);   // log |Γ(x)|.
Tensor digamma(const Tensor& x);  // Its derivative.

// The share of Γ(a)'s integral that lies below x, to within about 1e-9.
Tensor gammainc(const Tensor& a, const Tensor& x);

// Samples of Gamma(concentration, 1), whose gradient reaches `concentration`.
Tensor standard_gamma(const Tensor& concentration);

namespace internal {
// Their logarithms, in float64. Those of a small concentration stay finite
// where the samples would underflow.
Tensor log_standard_gamma(const Tensor& concentration);

// The type of a real function's result for `x`.
DType real_type_for(const char* op, const Tensor& x);

// The least positive number of a type that has all its digits.
double smallest_normal(DType dtype);
}  // namespace internal

}  // namespace tandem
