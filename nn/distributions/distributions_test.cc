// Each formula is held against the density, summed or integrated, and against
// samples. tests/pytorch/distributions compares with PyTorch.
#include <cmath>

#include "nn/distributions/continuous.h"
#include "nn/distributions/discrete.h"
#include "nn/distributions/gamma.h"
#include "nn/distributions/independent.h"
#include "nn/distributions/location_scale.h"
#include "nn/distributions/mixture.h"
#include "nn/distributions/multivariate_normal.h"
#include "nn/distributions/transforms.h"
#include "tests/ops/expect.h"

namespace tandem::distributions {
namespace {

using test::fails_with;
using test::holds;

Tensor reals(const std::vector<double>& values) {
  return tensor(values, {std::ssize(values)});
}

std::vector<double> values_of(const Tensor& x) { return x.to_vector<double>(); }

// The middles of 4000 cells, as a column, and their width.
std::pair<Tensor, double> cells(double from, double to) {
  const double width = (to - from) / 4000;
  return {from + (arange(4000, {DType::kFloat64}).unsqueeze(1) + 0.5) * width,
          width};
}

class Distributions : public testing::TestWithParam<bool> {
 protected:
  Distributions() { manual_seed(0); }

  static Tensors run(const std::function<Tensors()>& body) {
    auto compiled = compile(body, {.enabled = GetParam()});
    Tensors results = compiled();
    EXPECT_EQ(compiled.stats().graph_breaks, 0);
    return results;
  }

  // `x` covers all that `p` can give, and each point stands for `width`.
  static void expect_moments(const Distribution& p, const Distribution& q,
                             const Tensor& x, double width) {
    const Tensors got = run([&]() -> Tensors {
      return {p.log_prob(x), q.log_prob(x), p.sample({20000}),
              kl_divergence(p, q)};
    });
    const Tensor mass = got[0].exp() * width;
    const auto expectation = [&](const Tensor& f) {
      return values_of((mass * f).sum(0));
    };
    EXPECT_TRUE(holds(mass.sum(0), {1, 1}, 1e-5));
    EXPECT_TRUE(holds(got[3], expectation(got[0] - got[1]), 1e-5));
    const Tensor samples = got[2].to(DType::kFloat64);
    for (const int power : {1, 2}) {
      const Tensor drawn = samples.pow(power);
      const Tensor error = drawn.mean(0) - (mass * x.pow(power)).sum(0);
      const Tensor standard_error = drawn.std(0) / std::sqrt(drawn.size(0));
      EXPECT_LT((error.abs() / standard_error).max().item<double>(), 4);
    }
    if (dynamic_cast<const TanhNormal*>(&p) == nullptr) {
      EXPECT_TRUE(holds(p.entropy(), expectation(-got[0]), 1e-5));
    }
    if (dynamic_cast<const TanhNormal*>(&p) == nullptr &&
        dynamic_cast<const Categorical*>(&p) == nullptr) {
      EXPECT_TRUE(holds(p.mean(), expectation(x), 1e-5));
      EXPECT_TRUE(holds(p.stddev().square(),
                        expectation((x - p.mean()).square()), 1e-5));
    }
    if (p.has_rsample() && dynamic_cast<const Beta*>(&p) == nullptr) {
      EXPECT_TRUE(holds(p.cdf(x[2500] + width / 2),
                        values_of(mass.narrow(0, 0, 2501).sum(0)), 1e-5));
    }
    if (p.has_rsample() && dynamic_cast<const Beta*>(&p) == nullptr &&
        dynamic_cast<const Gamma*>(&p) == nullptr) {
      EXPECT_TRUE(holds(p.cdf(p.icdf(reals({0.1, 0.7}))), {0.1, 0.7}, 1e-6));
    }
  }

  static testing::AssertionResult refuses(std::string_view fragment,
                                          const std::function<void()>& body) {
    return fails_with(fragment,
                      [&] { compile(body, {.enabled = GetParam()})(); });
  }
};

INSTANTIATE_TEST_SUITE_P(Compiled, Distributions, testing::Bool());

TEST_P(Distributions, ContinuousOnesAgreeWithTheirDensities) {
  const Tensor loc = reals({0.3, -0.2}), scale = reals({0.5, 0.7});
  auto [x, width] = cells(-8, 8);
  expect_moments(Normal(loc, scale), Normal(1, 2), x, width);
  std::tie(x, width) = cells(-1, 1);
  expect_moments(TanhNormal(loc, scale), TanhNormal(0, 1), x, width);
  const Uniform uniform(reals({-1, -1}), 1);
  expect_moments(uniform, Uniform(-2, reals({1, 3})), x, width);
  expect_moments(uniform, Normal(loc, scale), x, width);
  EXPECT_TRUE(
      holds(kl_divergence(uniform, Uniform(0, 5)), {INFINITY, INFINITY}));
  EXPECT_TRUE(
      holds(kl_divergence(Normal(0, 1), uniform), {INFINITY, INFINITY}));
}

TEST_P(Distributions, SkewedOnesAgreeWithTheirDensities) {
  const Tensor loc = reals({0.3, -0.2}), scale = reals({0.4, 0.5}),
               shape = reals({3, 4.5});
  auto [x, width] = cells(-4, 12);
  expect_moments(Gumbel(loc, scale), Gumbel(1, 2), x, width);
  std::tie(x, width) = cells(-8, 8);
  expect_moments(Laplace(loc, scale * 0.8), Laplace(1, 2), x, width);
  std::tie(x, width) = cells(0, 12);
  expect_moments(LogNormal(loc, scale / 2), LogNormal(1, 2), x, width);
  expect_moments(Exponential(scale * 4), Exponential(1), x, width);
  expect_moments(Gamma(shape, 3), Gamma(2, scale), x, width);
  std::tie(x, width) = cells(0, 1);
  expect_moments(Beta(shape, 2), Beta(2, shape), x, width);
}

TEST_P(Distributions, CompoundOnesEqualSimpleOnes) {
  const Tensor x = reals({0.3, 0.8}), scale = reals({0.5, 2});
  const Normal normal(x / 2, scale);
  const Tensors got = run([&]() -> Tensors {
    const MultivariateNormal vectors(
        x / 2, {.precision_matrix = eye(2) / scale.square()});
    const MixtureSameFamily mixture(Categorical(reals({1, 3})), normal);
    return {
        vectors.log_prob(x),
        mixture.log_prob(x[0]).exp(),
        TransformedDistribution(normal, {TanhTransform()}).log_prob(x),
        TransformedDistribution(Normal(zeros_like(x), 1),
                                {AffineTransform(x / 2, scale), ExpTransform()})
            .log_prob(x),
        OneHotCategorical({.probs = scale}).log_prob(reals({0, 1})).exp(),
        Cauchy(x, scale).cdf(x + scale)};
  });
  EXPECT_TRUE(holds(got[0], values_of(normal.log_prob(x).sum()), 1e-12));
  EXPECT_TRUE(holds(
      got[1],
      values_of((normal.log_prob(x[0]).exp() * reals({0.25, 0.75})).sum()),
      1e-12));
  EXPECT_TRUE(
      holds(got[2], values_of(TanhNormal(x / 2, scale).log_prob(x)), 1e-12));
  EXPECT_TRUE(
      holds(got[3], values_of(LogNormal(x / 2, scale).log_prob(x)), 1e-12));
  EXPECT_TRUE(holds(got[4], {0.8}, 1e-12));
  EXPECT_TRUE(holds(got[5], {0.75, 0.75}, 1e-12));
}

TEST_P(Distributions, DiscreteOnesAgreeWithTheirProbabilities) {
  const Tensor weights = reals({1, 2, 5, 3, 1, 1}).view({2, 3});
  const Categorical by_probs(weights), by_logits({.logits = -weights / 2});
  EXPECT_TRUE(holds(by_probs.probs()[0], {0.125, 0.25, 0.625}));
  EXPECT_TRUE(holds(by_probs.mode(), {2, 0}));
  expect_moments(by_probs, by_logits, arange(3).unsqueeze(1), 1);
  expect_moments(by_logits, by_probs, arange(3).unsqueeze(1), 1);

  const Bernoulli coin({.probs = reals({0.2, 0.5})});
  const Bernoulli other({.logits = reals({1, -2})});
  EXPECT_TRUE(holds(coin.mode(), {0, NAN}));
  expect_moments(coin, other, arange(2).unsqueeze(1), 1);
  expect_moments(other, Bernoulli({.probs = 0.3}), arange(2).unsqueeze(1), 1);
}

TEST_P(Distributions, AClassThatIsRuledOutIsNeverDrawnAndSpoilsNoGradient) {
  const Tensor logits = reals({0, -INFINITY, 0}).requires_grad_();
  const Tensors got = run([&]() -> Tensors {
    const Categorical p({.logits = logits}), q(reals({1, 2, 1}));
    const Tensor entropy = p.entropy(), kl = kl_divergence(p, q);
    (3 * entropy + kl).backward();
    return {(p.sample({500}) == 1).sum(), entropy, kl, kl_divergence(q, p)};
  });
  EXPECT_TRUE(holds(got[0], {0}));
  EXPECT_TRUE(holds(stack({got[1], got[2], got[3]}),
                    {std::log(2), std::log(2), INFINITY}, 1e-9));
  EXPECT_TRUE(holds(logits.grad(), {0, 0, 0}, 1e-9));
}

TEST_P(Distributions, OnlyRsampleHasAGradient) {
  const Tensor loc = reals({1, 2}).requires_grad_();
  const Tensor scale = reals({3, 4}).requires_grad_();
  const Tensors got = run([&]() -> Tensors {
    const Independent p(Normal(loc, scale), 1);
    const Tensor x = p.rsample({5});
    x.sum().backward();
    return {x, p.sample()};
  });
  EXPECT_FALSE(got[1].requires_grad());
  EXPECT_TRUE(holds(loc.grad(), {5, 5}));
  EXPECT_TRUE(
      holds(scale.grad(), values_of(((got[0] - loc) / scale).sum(0)), 1e-9));
}

TEST_P(Distributions, IndependentSumsOverItsEvents) {
  const Normal base(randn({2, 3, 4}), 2);
  const Independent p(base, 2), nested(Independent(base, 1), 1);
  EXPECT_EQ(p.batch_shape(), Shape{2});
  EXPECT_EQ(nested.event_shape(), (Shape{3, 4}));
  const Tensors got = run([&]() -> Tensors {
    const Tensor x = nested.sample({5});
    return {base.log_prob(x), p.log_prob(x), nested.log_prob(x),
            kl_divergence(p, Independent(Normal(base.loc() + 2, 2), 2))};
  });
  EXPECT_EQ(got[0].shape(), (Shape{5, 2, 3, 4}));
  EXPECT_TRUE(holds(got[1], values_of(got[0].sum({2, 3})), 1e-5));
  EXPECT_TRUE(holds(got[2], values_of(got[1]), 1e-5));
  EXPECT_TRUE(holds(got[3], {6, 6}, 1e-5));
  EXPECT_EQ(Independent(base, 0).entropy().shape(), base.batch_shape());
  EXPECT_EQ(Independent(Categorical(ones({2, 3})), 1).sample({0, 4}).shape(),
            (Shape{0, 4, 2}));
}

TEST_P(Distributions, TanhNormalStaysFiniteWhereTanhSaturates) {
  const Tensors got = run([]() -> Tensors {
    const TanhNormal p(tensor({0, 30}, {2}), 0.5);
    const auto [value, log_prob] = p.rsample_and_log_prob();
    return {value, log_prob, p.log_prob(value)};
  });
  EXPECT_TRUE(holds(got[0][1], {1}));
  EXPECT_TRUE(holds(got[1][0], values_of(got[2][0]), 1e-5));
  EXPECT_NEAR(got[1][1].item<double>(), 58, 6);  // The log of 1 / (4 e^-60).
  EXPECT_TRUE(holds(got[2].isfinite(), {1, 1}));
}

TEST_P(Distributions, NameWhatIsWrong) {
  const Tensor x = reals({1, 0});
  EXPECT_TRUE(refuses("scale is not positive at position 1",
                      [&] { Normal(0, x * 2); }));
  EXPECT_TRUE(refuses("loc is NaN", [&] { Normal(x / x, 1); }));
  EXPECT_TRUE(refuses("low is not below high", [&] { Uniform(x, 1); }));
  EXPECT_TRUE(refuses("not between low and high",
                      [&] { Uniform(0.5, 2).log_prob(x); }));
  EXPECT_TRUE(refuses("not between -1 and 1",
                      [&] { TanhNormal(0, 1).log_prob(x * 2); }));
  EXPECT_TRUE(refuses("probability 1.5", [&] { return Bernoulli(x * 1.5); }));
  EXPECT_TRUE(
      refuses("neither 0 nor 1", [&] { Bernoulli(0.5).log_prob(x / 2); }));
  EXPECT_TRUE(
      refuses("share of a probability", [&] { return Categorical(x - 0.25); }));
  for (const double bad : {NAN, INFINITY}) {
    EXPECT_TRUE(refuses("in the row at position 1", [&] {
      Categorical({.logits = reals({0, 0, 0, bad}).view({2, 2})});
    }));
  }
  EXPECT_TRUE(refuses("class 2 at position 0",
                      [&] { Categorical(x).log_prob(x * 2); }));
  EXPECT_TRUE(refuses("whole number", [&] { Categorical(x).log_prob(x / 2); }));
  EXPECT_TRUE(
      refuses("got both", [&] { Categorical({.probs = x, .logits = x}); }));
  EXPECT_TRUE(refuses("no rsample", [&] { Categorical(x).rsample(); }));
  EXPECT_TRUE(refuses("[2] and [3]", [&] { Normal(x, ones({3})); }));
  EXPECT_TRUE(
      refuses("a value [3]", [&] { Normal(x, 1).log_prob(ones({3})); }));
  EXPECT_TRUE(refuses("negative size", [&] { Normal(x, 1).sample({-1}); }));
  EXPECT_TRUE(refuses("cannot take 2", [&] { Independent(Normal(x, 1), 2); }));
  EXPECT_TRUE(refuses("its entropy", [&] { TanhNormal(x, 1).entropy(); }));
  EXPECT_TRUE(refuses("Normal and Bernoulli",
                      [&] { kl_divergence(Normal(x, 1), Bernoulli(x)); }));
  EXPECT_TRUE(holds(Uniform(0.5, 1.5, {.validate_args = false}).log_prob(x),
                    {0, -INFINITY}));
}

}  // namespace
}  // namespace tandem::distributions
