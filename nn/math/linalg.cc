#include "nn/math/linalg.h"

#include <cmath>

#include "autograd/ops/common.h"

namespace tandem::linalg {
namespace {

void check_square(const char* name, const Tensor& a) {
  check_floating(name, a);
  if (a.dim() < 2 || a.size(-1) != a.size(-2)) {
    fail(name, ": expected square matrices [..., N, N], but got ", a.shape());
  }
}

Tensor flipped(const Tensor& a) { return a.transpose(-2, -1); }

Tensor corner(const Tensor& a) { return a.narrow(-2, 0, 1).narrow(-1, 0, 1); }

// Each column's outer product comes off the rest of the matrix.
Tensor lower_factor(const Tensor& a) {
  const int64_t size = a.size(-1);
  Tensor factor = a.new_zeros(a.shape()), rest = a;
  for (int64_t k = 0; k < size; ++k) {
    const Tensor column = rest.narrow(-1, 0, 1) / corner(rest).sqrt();
    factor.slice(-2, k).narrow(-1, k, 1).copy_(column);
    const Tensor below = column.slice(-2, 1);
    rest = rest.slice(-2, 1).slice(-1, 1) - below * flipped(below);
  }
  check_all("cholesky: a matrix is not positive definite",
            factor.diagonal({0, -2, -1}) > 0);
  return factor;
}

// Murray (2016). As in PyTorch, it is symmetric.
TensorList cholesky_gradient(const FunctionContext& context) {
  const AutocastGuard off(DType::kFloat32);
  const Tensor factor = context.saved(0);
  const Tensor inner = matmul(flipped(factor), context.grad()).tril();
  const Tensor middle = (inner + flipped(inner.tril(-1))) / 2;
  return {solve_triangular(
      factor, solve_triangular(flipped(factor), middle, {.upper = true}),
      {.left = false})};
}

// Forward substitution, for a lower triangle.
Tensor substitute(const Tensor& a, Tensor rest) {
  Tensors rows;
  for (int64_t k = 0; k < a.size(-1); ++k) {
    const Tensor column = a.slice(-2, k).narrow(-1, k, 1);
    rows.push_back(rest.narrow(-2, 0, 1) / corner(column));
    rest = rest.slice(-2, 1) - column.slice(-2, 1) * rows.back();
  }
  return rows.empty() ? rest * a.sum({-2, -1}, true) : cat(rows, -2);
}

TensorList substitution_gradients(const FunctionContext& context) {
  const AutocastGuard off(DType::kFloat32);
  const Tensor of_b = solve_triangular(flipped(context.saved(0)),
                                       context.grad(), {.upper = true});
  return {context.needs_input_grad(0)
              ? -matmul(of_b, flipped(context.saved(1))).tril()
              : Tensor(),
          of_b};
}

Tensor solve_lower(const Tensor& a, const Tensor& b) {
  const auto forward = [&](FunctionContext& context) {
    Tensor x = substitute(a, b);
    context.save_for_backward({a, x});
    return x;
  };
  return custom_function("solve_triangular", {a, b}, forward,
                         substitution_gradients, {.pure = true});
}

// The pivots [..., N] of Gaussian elimination, each negated if its row was
// swapped. Their product is the determinant.
Tensor signed_pivots(Tensor rest) {
  Tensors pivots{rest.new_ones(batch_of(rest.shape())).unsqueeze(-1)};
  while (rest.size(-1) > 0) {
    const Tensor best = rest.narrow(-1, 0, 1).abs().argmax(-2, true);
    const Tensor first = rest.narrow(-2, 0, 1);
    const Tensor pivot_row = gather_in_range(rest, -2, best.expand_as(first));
    const Tensor rows =
        arange(rest.size(-2), {.device = rest.device()}).unsqueeze(1);
    const Tensor others = where(rows == best, first, rest).slice(-2, 1);
    const Tensor pivot = corner(pivot_row);
    pivots.push_back(where(best == 0, pivot, -pivot).squeeze(-1));
    rest = others.slice(-1, 1) - others.narrow(-1, 0, 1) /
                                     where(pivot == 0, 1, pivot) *
                                     pivot_row.slice(-1, 1);
  }
  return cat(pivots, -1);
}

// `scale` times the gradient of log |det a|.
Tensor scaled_inverse(const Tensor& a, const Tensor& scale) {
  return scale.unsqueeze(-1).unsqueeze(-1) * flipped(a.inverse());
}

}  // namespace

Tensor cholesky(const Tensor& a, CholeskyOptions options) {
  check_square("cholesky", a);
  if (options.upper) {
    return flipped(cholesky(flipped(a)));
  }
  return in_float32("cholesky", a, [](const Tensor& x) {
    const auto forward = [&](FunctionContext& context) {
      Tensor factor = lower_factor(x);
      context.save_for_backward({factor});
      return factor;
    };
    return custom_function("cholesky", {x}, forward, cholesky_gradient,
                           {.pure = true});
  });
}

Tensor solve_triangular(const Tensor& a, const Tensor& b,
                        SolveTriangularOptions options) {
  check_square("solve_triangular", a);
  check_floating("solve_triangular", b);
  if (b.dim() < 2 || b.size(options.left ? -2 : -1) != a.size(-1) ||
      a.dtype() != b.dtype()) {
    fail("solve_triangular: the right-hand sides ", b.shape(), " of ",
         b.dtype(), " do not fit the matrices ", a.shape(), " of ", a.dtype());
  }
  broadcast_shapes("solve_triangular", batch_of(a.shape()),
                   batch_of(b.shape()));
  if (!options.left) {
    return flipped(solve_triangular(
        flipped(a), flipped(b), {!options.upper, true, options.unitriangular}));
  }
  // Reversing the unknowns and the equations makes an upper triangle a lower.
  Tensor lower = options.upper ? a.flip({-2, -1}) : a;
  if (options.unitriangular) {
    lower = lower.tril(-1) + eye(a.size(-1), {a.dtype(), a.device()});
  }
  const Tensor x = in_float32("solve_triangular", lower,
                              options.upper ? b.flip(-2) : b, solve_lower);
  return options.upper ? x.flip(-2) : x;
}

Tensor solve(const Tensor& a, const Tensor& b) {
  check_square("solve", a);
  check_floating("solve", b);
  const Shape shape = a.shape();
  const bool has_vectors =
      b.dim() == 1 || b.shape() == Shape(shape.begin(), shape.end() - 1);
  const Tensor sides = has_vectors ? b.unsqueeze(-1) : b;
  if (sides.dim() < 2 || sides.size(-2) != a.size(-1)) {
    fail("solve: the right-hand sides ", b.shape(), " do not fit the matrices ",
         shape);
  }
  const AutocastGuard off(DType::kFloat32);
  // A product with the inverse loses digits that elimination would keep, and
  // one round of refinement wins them back.
  const Tensor inverses = a.inverse(), rough = matmul(inverses, sides);
  const Tensor x = rough + matmul(inverses, sides - matmul(a, rough)).detach();
  return has_vectors ? x.squeeze(-1) : x;
}

SignAndLog slogdet(const Tensor& a) {
  check_square("slogdet", a);
  const Tensor pivots = signed_pivots(widened(a.detach()));
  const auto forward = [&](FunctionContext& context) {
    context.save_for_backward({a});
    return pivots.abs().log().sum(-1).to(a.dtype());
  };
  const auto backward = [](const FunctionContext& context) -> TensorList {
    return {scaled_inverse(context.saved(0), context.grad())};
  };
  const Tensor log =
      custom_function("slogdet", {a}, forward, backward, {.pure = true});
  const Tensor sign = pivots.sign().prod(-1).to(a.dtype());
  // As in PyTorch, the sign requires grad too, and passes on zeros.
  return {where(ones_like(sign, {DType::kBool}), sign, log), log};
}

Tensor det(const Tensor& a) {
  check_square("det", a);
  const auto forward = [&](FunctionContext& context) {
    Tensor product = signed_pivots(widened(a)).prod(-1).to(a.dtype());
    context.save_for_backward({a, product});
    return product;
  };
  const auto backward = [](const FunctionContext& context) -> TensorList {
    return {
        scaled_inverse(context.saved(0), context.grad() * context.saved(1))};
  };
  return custom_function("det", {a}, forward, backward, {.pure = true});
}

Tensor logdet(const Tensor& a) {
  const auto [sign, log] = slogdet(a);
  return where(sign < 0, NAN, log);
}

}  // namespace tandem::linalg
