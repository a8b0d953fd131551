// Factories and in-place fills beyond those of factories.h and Tensor.
#pragma once

#include <cstdint>
#include <optional>

#include "autograd/tensor.h"

namespace tandem {

// `base` to the powers linspace(start, end, steps).
Tensor logspace(double start, double end, int64_t steps, double base = 10,
                TensorOptions options = {});

// int64 [2, count]: the rows and columns of what tril() or triu() would keep.
Tensor tril_indices(int64_t rows, int64_t columns, int64_t offset = 0,
                    TensorOptions options = {});
Tensor triu_indices(int64_t rows, int64_t columns, int64_t offset = 0,
                    TensorOptions options = {});

// Whole numbers in [low, high), with the shape, type and device of `like`.
Tensor randint_like(const Tensor& like, int64_t low, int64_t high,
                    TensorOptions options = {});

// A draw for each element of the two, broadcast. Their gradients are zeros.
Tensor normal(const TensorOrScalar& mean, const TensorOrScalar& std);

// The rest write to `x`, and return it.

// Whole numbers in [low, high). Without `high`, they reach as far as the type
// holds every one.
Tensor random_(const Tensor& x, int64_t low = 0,
               std::optional<int64_t> high = {});
Tensor exponential_(const Tensor& x, double rate = 1);

struct FillDiagonalOptions {
  bool wrap = false;  // In a tall matrix, it skips a row and starts again.
};

// For a matrix, or more dimensions of one size.
Tensor fill_diagonal_(const Tensor& x, Scalar value,
                      FillDiagonalOptions options = {});

}  // namespace tandem
