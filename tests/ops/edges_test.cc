// What finite differences cannot check: the gradients that PyTorch chooses at
// kinks and ties, and results at the ends of the range.
#include <cmath>

#include "tests/ops/expect.h"

namespace tandem::test {
namespace {

Tensor of(std::initializer_list<double> values) {
  return tensor(values, {std::ssize(values)});
}

Tensor slope(const std::function<Tensor(const Tensor&)>& f,
             std::initializer_list<double> at) {
  const Tensor x = of(at).requires_grad_();
  return grad({f(x).sum()}, {x})[0];
}

Tensor pooled(const Tensor& x) {
  return nn::max_pool2d(x.reshape({1, 2, -1}), 2);
}

TEST(Kinks, GradientsAtZero) {
  EXPECT_TRUE(holds(slope(&Tensor::abs, {-1, 0, 1}), {-1, 0, 1}));
  EXPECT_TRUE(holds(slope(&Tensor::relu, {-1, 0, 1}), {0, 0, 1}));
  EXPECT_TRUE(
      holds(slope([](const Tensor& x) { return nn::leaky_relu(x, 0.25); },
                  {-1, 0, 1}),
            {0.25, 0.25, 1}));
  EXPECT_TRUE(holds(slope(nn::softplus, {0}), {0.5}));
  EXPECT_TRUE(holds(
      slope([](const Tensor& x) { return x.square().sum().sqrt(); }, {0, 0}),
      {NAN, NAN}));
  EXPECT_TRUE(holds(slope([](const Tensor& x) { return x.pow(0); }, {0}), {0}));
  EXPECT_TRUE(
      holds(slope([](const Tensor& x) { return zeros({1}).pow(x); }, {0, 2}),
            {0, 0}));
  EXPECT_TRUE(holds(slope(
                        [](const Tensor& x) {
                          return nn::binary_cross_entropy_with_logits(
                              x, ones({1}));
                        },
                        {0}),
                    {-0.5}));
}

TEST(Kinks, AConstantPowerHasNoCurvatureAtZero) {
  const auto first = [](const Tensor& x) {
    return grad({x.pow(0)}, {x}, {.create_graph = true})[0];
  };
  EXPECT_TRUE(holds(slope(first, {0}), {0}));
}

TEST(Ties, ExtremaSplitTheGradient) {
  EXPECT_TRUE(
      holds(slope([](const Tensor& x) { return minimum(x, 2); }, {1, 2, 3}),
            {1, 0.5, 0}));
  EXPECT_TRUE(
      holds(slope([](const Tensor& x) { return maximum(2, x); }, {1, 2, 3}),
            {0, 0.5, 1}));
  EXPECT_TRUE(holds(slope([](const Tensor& x) { return x.amax(); }, {3, 1, 3}),
                    {0.5, 0, 0.5}));
}

TEST(Ties, PoolingAndArgmaxTakeTheFirst) {
  EXPECT_TRUE(holds(slope(pooled, {1, 3, 3, 3}), {0, 1, 0, 0}));
  EXPECT_TRUE(holds(slope(pooled, {-INFINITY, -INFINITY, -INFINITY, -INFINITY}),
                    {1, 0, 0, 0}));
  EXPECT_TRUE(holds(of({1, 3, 3}).argmax(0), {1}));
}

TEST(NaN, IsTheLargestValue) {
  for (int64_t place : {0, 7, 511, 512, 1199}) {
    const Tensor x = ones({1200});
    x.select(0, place).fill_(NAN);
    EXPECT_TRUE(holds(x.amax(), {NAN})) << place;
    EXPECT_EQ(x.argmax(0).item<int64_t>(), place);
    EXPECT_TRUE(holds(x.reshape({-1, 2}).amax(0).select(0, place % 2), {NAN}))
        << place;
  }
  EXPECT_TRUE(holds(pooled(of({NAN, 2, 3, 4})), {NAN}));
  EXPECT_TRUE(holds(pooled(of({1, 2, NAN, 4})), {NAN}));
}

TEST(Extremes, DoNotOverflow) {
  EXPECT_TRUE(holds(of({-INFINITY, -INFINITY}).amax(), {-INFINITY}));
  EXPECT_TRUE(
      holds(nn::softplus(of({-1000, 1000, INFINITY})), {0, 1000, INFINITY}));
  EXPECT_TRUE(holds(slope(nn::softplus, {-1000, 1000}), {0, 1}));
  EXPECT_TRUE(holds(slope(&Tensor::sigmoid, {-1000, 1000}), {0, 0}));
  EXPECT_TRUE(
      holds(of({1000, 0, -INFINITY}).log_softmax(0), {0, -1000, -INFINITY}));
  EXPECT_TRUE(holds(nn::binary_cross_entropy_with_logits(
                        of({1000, -1000, 1000}), of({0, 1, 1}),
                        {.reduction = nn::Reduction::kNone}),
                    {1000, 1000, 0}));
}

TEST(Extremes, ALogisticLossLetsItsLabelsBeRefilled) {
  const Tensor x = of({0}).requires_grad_(), labels = of({1});
  const Tensor loss = nn::binary_cross_entropy_with_logits(x, labels);
  labels.fill_(0);
  EXPECT_TRUE(holds(grad({loss}, {x})[0], {-0.5}));
}

TEST(Extremes, MultinomialTakesWeightsWhoseSumOverflows) {
  manual_seed(0);
  const Tensor weights = full({2}, 1e308, {DType::kFloat64});
  EXPECT_NEAR(
      multinomial(weights, 1000, {.replacement = true}).sum().item<double>(),
      500, 60);
}

// Each is tiny, so each is compared as a ratio.
TEST(Extremes, LogisticLossesKeepTheirTails) {
  const auto bce = [](double target, const Tensor& pos_weight = {}) {
    return [=](const Tensor& x) {
      return nn::binary_cross_entropy_with_logits(x, full_like(x, target),
                                                  {.pos_weight = pos_weight});
    };
  };
  const auto ratios = [&](double far) {
    const double tail = 1 / (1 + std::exp(far));  // 4.14e-8 at 17.
    return cat({slope(bce(0), {-far}), -slope(bce(1), {far}),
                slope(bce(0, of({3})), {-far}),
                slope(bce(1, of({3})), {far}) / -3,
                bce(0)(of({-far})).flatten(), bce(1)(of({far})).flatten(),
                slope(nn::softplus, {-far}), slope(nn::logsigmoid, {far}),
                nn::softplus(of({-far})), -nn::logsigmoid(of({far}))}) /
           tail;
  };
  for (const double far : {17, 50}) {
    EXPECT_TRUE(holds(ratios(far), std::vector(10, 1.0), 1e-6));
    EXPECT_TRUE(holds(compile(ratios)(far), std::vector(10, 1.0), 1e-6));
  }
}

TEST(Extremes, LongSumsKeepTheirPrecision) {
  const Tensor tenths = full({1 << 20, 2}, 0.1);
  EXPECT_TRUE(holds(tenths.mean(), {0.1}, 1e-6));
  EXPECT_TRUE(holds(tenths.mean(0), {0.1, 0.1}, 1e-6));
}

TEST(CrossEntropy, AMaskedClassGetsNoGradient) {
  const auto loss = [](const Tensor& x) {
    return nn::cross_entropy(x, full({}, 0));
  };
  EXPECT_TRUE(holds(loss(of({1, 1, -INFINITY})), {std::log(2.0)}, 1e-6));
  EXPECT_TRUE(holds(slope(loss, {1, 1, -INFINITY}), {-0.5, 0.5, 0}, 1e-6));
}

TEST(CrossEntropy, IgnoringEveryLabelGivesNaNButAZeroGradient) {
  const auto loss = [](const Tensor& x) {
    return nn::cross_entropy(x, full({}, -100));
  };
  EXPECT_TRUE(holds(loss(of({1, 2})), {NAN}));
  EXPECT_TRUE(holds(slope(loss, {1, 2}), {0, 0}));
}

}  // namespace
}  // namespace tandem::test
