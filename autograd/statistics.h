// Reductions and scans beyond Tensor's methods. No `dims` means all of them.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "autograd/tensor.h"

namespace tandem {

Tensor count_nonzero(const Tensor& x, const Dims& dims = {});

// Of the values that are not NaN.
Tensor nansum(const Tensor& x, const Dims& dims = {}, bool keepdim = false);
Tensor nanmean(const Tensor& x, const Dims& dims = {}, bool keepdim = false);

// Two results, in the order of the name.
std::pair<Tensor, Tensor> std_mean(const Tensor& x, const Dims& dims = {},
                                   const VarOptions& options = {});
std::pair<Tensor, Tensor> var_mean(const Tensor& x, const Dims& dims = {},
                                   const VarOptions& options = {});
std::pair<Tensor, Tensor> aminmax(const Tensor& x, const Dims& dims = {},
                                  bool keepdim = false);

Tensor dist(const Tensor& a, const Tensor& b, double p = 2);  // Of a - b.

// Scales each x.select(dim, i) whose p-norm is above `maxnorm` down to that.
Tensor renorm(const Tensor& x, double p, int64_t dim, double maxnorm);

// The lower of two middle values, or NaN if there is a NaN. Without a
// dimension, ties share the gradient.
Tensor median(const Tensor& x);
Extrema median(const Tensor& x, int64_t dim, bool keepdim = false);

// The smallest is k = 1.
Extrema kthvalue(const Tensor& x, int64_t k, int64_t dim = -1,
                 bool keepdim = false);

enum class QuantileInterpolation {
  kLinear,
  kLower,
  kHigher,
  kMidpoint,
  kNearest,
};

struct QuantileOptions {
  std::optional<int64_t> dim;
  bool keepdim = false;
  QuantileInterpolation interpolation = QuantileInterpolation::kLinear;
};

// `q` is in [0, 1]. A vector of them becomes the result's first dimension.
Tensor quantile(const Tensor& x, const TensorOrScalar& q,
                const QuantileOptions& options = {});

// Of equal values, the last is taken.
Extrema cummax(const Tensor& x, int64_t dim);
Extrema cummin(const Tensor& x, int64_t dim);
Tensor logcumsumexp(const Tensor& x, int64_t dim);

struct DiffOptions {
  int64_t n = 1;
  int64_t dim = -1;
  Tensor prepend, append;
};

// x[i + 1] - x[i], `n` times over. Bools give whether they differ.
Tensor diff(const Tensor& x, const DiffOptions& options = {});

}  // namespace tandem
