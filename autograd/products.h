// Products of vectors and matrices beyond matmul, and diagonals.
#pragma once

#include <cstdint>
#include <optional>

#include "autograd/tensor.h"

namespace tandem {

Tensor dot(const Tensor& a, const Tensor& b);   // Of two vectors.
Tensor vdot(const Tensor& a, const Tensor& b);  // The same, for real numbers.
Tensor mv(const Tensor& matrix, const Tensor& vector);
Tensor inner(const Tensor& a, const Tensor& b);  // Over both last dimensions.

struct AddmmOptions {
  Scalar beta = 1;  // If it is 0, not even a NaN in the input counts.
  Scalar alpha = 1;
};

// beta input + alpha mm(a, b), and the same for mv and bmm.
Tensor addmm(const Tensor& input, const Tensor& a, const Tensor& b,
             AddmmOptions options = {});
Tensor addmv(const Tensor& input, const Tensor& matrix, const Tensor& vector,
             AddmmOptions options = {});
Tensor baddbmm(const Tensor& input, const Tensor& a, const Tensor& b,
               AddmmOptions options = {});

// Sums products over the last `dims` dimensions of `a` and the first of `b`, or
// over the pairs that two lists name.
Tensor tensordot(const Tensor& a, const Tensor& b, int64_t dims = 2);
Tensor tensordot(const Tensor& a, const Tensor& b, const Dims& of_a,
                 const Dims& of_b);

Tensor kron(const Tensor& a, const Tensor& b);

// Along `dim`, or else the first dimension of size 3.
Tensor cross(const Tensor& a, const Tensor& b, std::optional<int64_t> dim = {});

// A matrix with a vector on that diagonal, or a copy of a matrix's diagonal.
Tensor diag(const Tensor& x, int64_t diagonal = 0);

struct DiagEmbedOptions {
  int64_t offset = 0;
  int64_t dim1 = -2;
  int64_t dim2 = -1;
};

// Zeros, whose diagonal() with these options is `x`.
Tensor diag_embed(const Tensor& x, const DiagEmbedOptions& options = {});

Tensor trace(const Tensor& matrix);

}  // namespace tandem
