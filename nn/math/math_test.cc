#include <cmath>

#include "nn/math/linalg.h"
#include "nn/math/special.h"
#include "tests/ops/expect.h"

namespace tandem {
namespace {

using test::fails_with;
using test::holds;

Tensor doubles(const std::vector<double>& values, const Shape& shape) {
  return tensor(values, shape, {.requires_grad = true});
}

TEST(Special, LgammaIsTheCLibrarys) {
  const std::vector<double> points{-7.3, -0.5, 1e-9, 0.5,  1,
                                   2,    9.99, 10,   170.5};
  std::vector<double> expected;
  expected.reserve(points.size());
  for (const double x : points) {
    expected.push_back(std::lgamma(x));
  }
  EXPECT_TRUE(holds(lgamma(tensor(points)), expected, 1e-13));
}

TEST(Special, DerivativesOfLgammaAtOne) {
  const Tensor x = doubles({1}, {});
  const Tensor slope = grad({lgamma(x)}, {x}, {.create_graph = true})[0];
  slope.backward();
  EXPECT_TRUE(holds(slope, {-0.5772156649015329}, 1e-13));
  EXPECT_TRUE(holds(x.grad(), {M_PI * M_PI / 6}, 1e-13));
}

TEST(Special, GammaincHasClosedFormsAtOneAndAHalf) {
  const Tensor x = doubles({0, 1e-6, 0.3, 1, 4, 30}, {6});
  EXPECT_TRUE(holds(gammainc(doubles({1}, {}), x),
                    (1 - (-x).exp()).to_vector<double>(), 1e-9));
  EXPECT_TRUE(holds(gammainc(doubles({0.5}, {}), x),
                    x.sqrt().erf().to_vector<double>(), 1e-9));
}

TEST(Special, GammaSamplesHaveTheMeanAndItsGradient) {
  manual_seed(0);
  const Tensor a = doubles({0.4, 3}, {2});
  const Tensor mean = standard_gamma(a.expand({20000, 2})).mean(0);
  mean.sum().backward();
  EXPECT_TRUE(holds(mean, {0.4, 3}, 0.03));
  EXPECT_TRUE(holds(a.grad(), {1, 1}, 0.03));
}

TEST(Linalg, CholeskyAndTheGradientOfTheLogDeterminant) {
  const Tensor a = doubles({4, 2, 2, 10}, {2, 2});
  const Tensor factor = linalg::cholesky(a);
  EXPECT_TRUE(holds(factor, {2, 0, 1, 3}));
  (2 * factor.diagonal().log().sum()).backward();
  EXPECT_TRUE(holds(a.grad(), a.inverse().to_vector<double>(), 1e-13));
  EXPECT_TRUE(
      fails_with("not positive definite", [&] { linalg::cholesky(-a); }));
}

TEST(Linalg, Solutions) {
  const Tensor a = doubles({2, 1, 4, 4}, {2, 2}), b = doubles({2, 8}, {2, 1});
  EXPECT_TRUE(holds(linalg::solve_triangular(a, b), {1, 1}));
  EXPECT_TRUE(holds(linalg::solve_triangular(a, b, {.upper = true}), {0, 2}));
  EXPECT_TRUE(
      holds(linalg::solve_triangular(a, b, {.unitriangular = true}), {2, 0}));
  EXPECT_TRUE(holds(linalg::solve(a, b), {0, 2}, 1e-13));
  EXPECT_TRUE(
      fails_with("do not fit", [&] { linalg::solve_triangular(a, b.t()); }));
}

TEST(Linalg, DeterminantsWithASwapAndOfASingularMatrix) {
  const Tensor a = doubles({0, 2, 3, 1, 1, 2, 2, 4}, {2, 2, 2});
  EXPECT_TRUE(holds(linalg::det(a), {-6, 0}));
  EXPECT_TRUE(holds(linalg::slogdet(a).sign, {-1, 0}));
  EXPECT_TRUE(holds(linalg::logdet(a[0].flip(0)), {std::log(6)}, 1e-13));
}

}  // namespace
}  // namespace tandem
