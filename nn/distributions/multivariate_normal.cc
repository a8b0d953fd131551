#include "nn/distributions/multivariate_normal.h"

#include <cmath>
#include <numbers>

#include "autograd/factories.h"
#include "autograd/op_tools.h"
#include "autograd/ops.h"
#include "nn/distributions/parameters.h"
#include "nn/math/linalg.h"

namespace tandem::distributions {
namespace {

const Tensor& given_matrix(const MultivariateNormalOptions& options) {
  const auto& [covariance, precision, tril, validate_args] = options;
  if (int{covariance.defined()} + int{precision.defined()} +
          int{tril.defined()} !=
      1) {
    internal::fail(
        "MultivariateNormal: needs exactly one of covariance_matrix, "
        "precision_matrix and scale_tril");
  }
  return covariance.defined()  ? covariance
         : precision.defined() ? precision
                               : tril;
}

Shape common_batch(const Tensor& loc, const Tensor& matrix) {
  const Shape batch = internal::batch_of_vectors("MultivariateNormal", loc);
  const Shape shape = matrix.shape();
  if (shape.size() < 2 || matrix.size(-1) != matrix.size(-2) ||
      (loc.size(-1) != 1 && loc.size(-1) != matrix.size(-1))) {
    internal::fail_as<DataError>("MultivariateNormal: the matrices ", shape,
                                 " do not fit loc ", loc.shape());
  }
  return broadcast_shapes("MultivariateNormal", batch,
                          {shape.begin(), shape.end() - 2});
}

Shape event_of(const Tensor& matrix) {
  return matrix.dim() > 0 ? Shape{matrix.size(-1)} : Shape{};
}

Tensor inverse_of_lower(const Tensor& lower) {
  return linalg::solve_triangular(
      lower, eye(lower.size(-1), {lower.dtype(), lower.device()}));
}

// Factoring the reversed matrix gives U Uᵀ, and the inverse of Uᵀ is lower.
Tensor factor_of_inverse(const Tensor& precision) {
  return inverse_of_lower(linalg::cholesky(precision.flip({-2, -1}))
                              .flip({-2, -1})
                              .transpose(-2, -1));
}

}  // namespace

MultivariateNormal::MultivariateNormal(const Tensor& loc,
                                       const MultivariateNormalOptions& options)
    : Distribution("MultivariateNormal",
                   common_batch(loc, given_matrix(options)),
                   event_of(given_matrix(options)), {options.validate_args}),
      loc_(internal::expanded(loc, extended({}))) {
  const Tensor& matrix = given_matrix(options);
  if (validates()) {
    check_all("MultivariateNormal: loc is NaN", ~loc.isnan());
    if (options.scale_tril.defined()) {
      check_all("MultivariateNormal: scale_tril is not lower triangular",
                matrix == matrix.tril());
      check_all(
          "MultivariateNormal: the diagonal of scale_tril is not positive",
          matrix.diagonal({0, -2, -1}) > 0);
    } else {
      check_all("MultivariateNormal: the matrix is not symmetric",
                (matrix - matrix.transpose(-2, -1)).abs() <=
                    1e-6 + 1e-5 * matrix.abs());
    }
  }
  tril_ = options.scale_tril.defined()          ? matrix
          : options.covariance_matrix.defined() ? linalg::cholesky(matrix)
                                                : factor_of_inverse(matrix);
}

Tensor MultivariateNormal::for_each(const Tensor& matrices) const {
  Shape shape = loc_.shape();
  shape.push_back(loc_.size(-1));
  return internal::expanded(matrices, shape);
}

Tensor MultivariateNormal::covariance_matrix() const {
  return for_each(matmul(tril_, tril_.transpose(-2, -1)));
}

Tensor MultivariateNormal::precision_matrix() const {
  const Tensor inverse = inverse_of_lower(tril_);
  return for_each(matmul(inverse.transpose(-2, -1), inverse));
}

Tensor MultivariateNormal::draw(const Shape& shape) const {
  const Tensor noise = randn(shape, {loc_.dtype(), loc_.device()});
  return loc_ + matmul(tril_, noise.unsqueeze(-1)).squeeze(-1);
}

// The mean of z² is the number of coordinates.
Tensor MultivariateNormal::log_prob(const Tensor& value) const {
  check_shape_of(value);
  if (validates()) {
    check_all("MultivariateNormal: the value is NaN", ~value.isnan());
  }
  const Tensor offset = (value - loc_).unsqueeze(-1);
  const Tensor z = linalg::solve_triangular(tril_.to(offset.dtype()), offset);
  return (loc_.size(-1) - z.square().sum({-2, -1})) / 2 - entropy();
}

Tensor MultivariateNormal::entropy() const {
  const double of_each = (1 + std::log(2 * std::numbers::pi)) / 2;
  return internal::expanded(
      tril_.diagonal({0, -2, -1}).log().sum(-1) + of_each * loc_.size(-1),
      batch_shape());
}

Tensor MultivariateNormal::variance() const {
  return internal::expanded(tril_.square().sum(-1), loc_.shape());
}

}  // namespace tandem::distributions
