// Values and gradients where mathematics has none, or more than one: at kinks,
// infinities and NaN. Each is PyTorch's, in both modes.
#include <cmath>
#include <functional>
#include <vector>

#include "tests/ops/expect.h"

namespace tandem::test {
namespace {

using T = const Tensor&;
using Numbers = std::vector<double>;

void expect_op(const std::function<Tensor(T)>& op, const Numbers& at,
               const Numbers& values, const Numbers& gradient) {
  for (const bool compiled : {false, true}) {
    const Tensor x = tensor(at).requires_grad_();
    const Tensor y = compile(op, {.enabled = compiled})(x);
    y.sum().backward();
    EXPECT_TRUE(holds(y, values, 1e-12)) << compiled;
    EXPECT_TRUE(holds(x.grad(), gradient, 1e-12)) << compiled;
  }
}

Tensor slope_of(T y, T x) {
  return grad({y.sum()}, {x}, {.create_graph = true})[0];
}

TEST(SingularPoints, ActivationsAtInfinitiesAndNaN) {
  const Numbers at{-INFINITY, INFINITY, NAN};
  expect_op([](T x) { return nn::elu(x); }, at, {-1, INFINITY, NAN}, {0, 1, 1});
  expect_op(nn::relu6, at, {0, 6, NAN}, {0, 0, 1});
  expect_op(nn::hardsigmoid, at, {0, 1, NAN}, {0, 0, 0});
  expect_op(nn::hardswish, at, {NAN, INFINITY, NAN}, {0, 1, 1});
}

TEST(SingularPoints, ClampOfNaNAndToNaN) {
  expect_op([](T x) { return x.clamp(0, 2); }, {NAN, 0, 1, 3}, {NAN, 0, 1, 2},
            {0, 0, 1, 0});
  expect_op([](T x) { return x.clamp_min(NAN); }, {1}, {NAN}, {0});
}

TEST(SingularPoints, SecondDerivativesAtZero) {
  expect_op([](T x) { return slope_of(nn::elu(x, {0.5}), x); }, {0, -1},
            {0.5, std::exp(-1) / 2}, {0, std::exp(-1) / 2});
  // The slope of g prelu(x), as a function of g.
  expect_op(
      [](T g) {
        const Tensor x = g.new_tensor({-1, 0, 1}, {3}).requires_grad_();
        return slope_of(g * nn::prelu(x, g.new_full({1}, 0.25)), x);
      },
      {2, 2, 2}, {0.5, 0.5, 2}, {0.25, 1, 1});
}

TEST(SingularPoints, KlDivOfATargetOfZero) {
  expect_op(
      [](T target) {
        return nn::kl_div(target.new_tensor({-1, -2}, {2}), target,
                          {nn::Reduction::kSum});
      },
      {0, 1}, {2}, {NAN, 3});
}

TEST(SingularPoints, NormsBelowOne) {
  const auto norm = [](double p) { return [p](T x) { return x.norm(p); }; };
  expect_op(norm(0.5), {0, 1, -4}, {9}, {0, 3, -1.5});
  expect_op(norm(0.5), {0, 0}, {0}, {0, 0});
  expect_op(norm(-1), {0, 1, -4}, {0}, {0, 0, 0});
  expect_op(norm(-1), {2, 1, -4}, {4.0 / 7}, {4.0 / 49, 16.0 / 49, -1.0 / 49});
  expect_op(norm(-INFINITY), {2, 1, -1}, {1}, {0, 0.5, -0.5});
  EXPECT_TRUE(holds(tensor({0, 1, -4}).norm(0), {2}));
  EXPECT_TRUE(fails_with("it needs values", [] { ones({0}).norm(-1); }));
}

TEST(SingularPoints, DistancesBelowOne) {
  const auto from_origin = [](double p) {
    return [p](T x) { return cdist(x.view({1, 3}), x.new_zeros({1, 3}), {p}); };
  };
  expect_op(from_origin(0.5), {0, 1, -4}, {9}, {0, 3, -1.5});
  expect_op(from_origin(0), {0, 1, -4}, {2}, {0, 0, 0});
  EXPECT_TRUE(fails_with("cdist: p must not be negative",
                         [&] { from_origin(-1)(ones({3})); }));
}

TEST(SingularPoints, EachValueForOneElementGetsItsGradient) {
  const Tensor places = full({2}, 1);
  expect_op([&](T x) { return zeros_like(x).scatter(0, places, x) * 3; },
            {1, 2}, {0, 6}, {3, 3});
  expect_op([&](T x) { return zeros_like(x).index_put_({places}, x) * 3; },
            {1, 2}, {0, 6}, {3, 3});
}

TEST(SingularPoints, BernoulliHasAGradientOfZero) {
  expect_op(bernoulli, {1, 0}, {1, 0}, {0, 0});
}

TEST(SingularPoints, FloorDivideHasNoDerivative) {
  const Tensor x = tensor({7}).requires_grad_();
  for (const bool compiled : {false, true}) {
    const auto f =
        compile([&] { return x.floor_divide(2) + x; }, {.enabled = compiled});
    EXPECT_TRUE(holds(f(), {10}));
    EXPECT_TRUE(fails_with("floor_divide: there is no derivative",
                           [&] { f().backward(); }));
  }
  EXPECT_TRUE(
      fails_with("the dividend is a number", [&] { (9 % x).backward(); }));
}

}  // namespace
}  // namespace tandem::test
