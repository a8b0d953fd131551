// Factors, solutions and determinants of each matrix in [..., N, N], as in
// torch.linalg. A column takes a few ops, on the whole batch at once, so they
// are meant for small matrices. None reads a value, or breaks a graph.
#pragma once

#include "autograd/tensor.h"

namespace tandem::linalg {

struct CholeskyOptions {
  bool upper = false;  // Gives the transpose.
};

// The lower triangular L for which L Lᵀ is `a`, of which it reads the lower
// triangle. Throws a DataError unless that is positive definite.
Tensor cholesky(const Tensor& a, CholeskyOptions options = {});

struct SolveTriangularOptions {
  bool upper = false;          // The triangle of `a` that it reads.
  bool left = true;            // If not, it solves X a = b.
  bool unitriangular = false;  // Takes the diagonal to be ones.
};

// The X for which a X = b. The batches broadcast.
Tensor solve_triangular(const Tensor& a, const Tensor& b,
                        SolveTriangularOptions options = {});

// The same for any matrix that is not singular. `b` may be vectors [..., N].
Tensor solve(const Tensor& a, const Tensor& b);

struct SignAndLog {
  Tensor sign, logabsdet;
};

// The gradients of these three throw for a singular matrix.
SignAndLog slogdet(const Tensor& a);
Tensor det(const Tensor& a);
Tensor logdet(const Tensor& a);  // NaN where the determinant is negative.

}  // namespace tandem::linalg
