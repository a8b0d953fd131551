// What finite differences cannot check: the gradients that PyTorch chooses at
// kinks and ties, and results at the ends of the range.
#include <cmath>

#include "tests/ops/expect.h"
#include "tests/ops/literals.h"

namespace tandem::test {
namespace {

Tensor plain_softplus(const Tensor& x) { return nn::softplus(x); }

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
  EXPECT_TRUE(holds(slope(plain_softplus, {0}), {0.5}));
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

TEST(Ends, TanhGeluIsFlatWhereItsCubeOverflows) {
  const auto gelu = [](const Tensor& x) {
    return nn::gelu(x, {.approximate = nn::Approximate::kTanh});
  };
  EXPECT_TRUE(holds(slope(gelu, {-1e15, -1.3e13, 1e15}), {0, 0, 1}));
}

TEST(Ends, OddFunctionsKeepTheSignOfZero) {
  for (const DType dtype : {DType::kFloat32, DType::kFloat64}) {
    const Tensor zero = of({-0.0}).to(dtype);
    EXPECT_TRUE(std::signbit(zero.sin().item<double>()));
    EXPECT_TRUE(std::signbit(asinh(zero).item<double>()));
    EXPECT_TRUE(std::signbit(zero.erfinv().item<double>()));
  }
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
  EXPECT_TRUE(holds(slope(plain_softplus, {-1000, 1000}), {0, 1}));
  EXPECT_TRUE(holds(slope(&Tensor::sigmoid, {-1000, 1000}), {0, 0}));
  EXPECT_TRUE(
      holds(of({1000, 0, -INFINITY}).log_softmax(0), {0, -1000, -INFINITY}));
  EXPECT_TRUE(holds(nn::binary_cross_entropy_with_logits(
                        of({1000, -1000, 1000}), of({0, 1, 1}),
                        {.reduction = nn::Reduction::kNone}),
                    {1000, 1000, 0}));
}

TEST(Extremes, ALogisticLossNoticesThatItsLabelsWereRefilled) {
  const Tensor x = of({0}).requires_grad_(), labels = of({1});
  const Tensor loss = nn::binary_cross_entropy_with_logits(x, labels);
  labels.fill_(0);
  EXPECT_TRUE(test::fails_with("fill_", [&] { grad({loss}, {x}); }));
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
                slope(plain_softplus, {-far}), slope(nn::logsigmoid, {far}),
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

TEST(Division, RoundsDownAndNeverTraps) {
  const Tensor a = whole({7, -7, 7, -7, kLowest}),
               b = whole({2, 2, -2, -2, -1});
  EXPECT_EQ(a.floor_divide(b).to_vector<int64_t>(),
            (Int64s{3, -4, -4, 3, kLowest}));
  EXPECT_TRUE(holds(a % b, {1, 1, -1, -1, 0}));
  EXPECT_TRUE(
      holds(reals({1, -1, 0}).floor_divide(0), {INFINITY, -INFINITY, NAN}));
  EXPECT_TRUE(holds(reals({1, -1, INFINITY}) % INFINITY, {1, INFINITY, NAN}));
  EXPECT_TRUE(holds(reals({1}).floor_divide(0.1), {9}));
}

TEST(Pointwise, TheEndsOfTheDomains) {
  EXPECT_TRUE(holds(reals({-1, 1, 2}).atanh(), {-INFINITY, INFINITY, NAN}));
  EXPECT_TRUE(holds(reals({-1, 0, 1, 1.5, NAN}).erfinv(),
                    {-INFINITY, 0, INFINITY, NAN, NAN}));
  EXPECT_TRUE(
      holds(reals({1e-30}).erfinv() * 1e30, {0.886226925452758}, 1e-14));
  EXPECT_TRUE(holds(reals({1 - 0x1p-24}).erfinv(), {3.832506856900711}, 1e-9));
  EXPECT_TRUE(holds(reals({1e-30}).expm1() * 1e30, {1}, 1e-15));
  EXPECT_TRUE(holds(reals({-2.5, -0.5, 0.5, 1.5, 1e300}).round(),
                    {-2, 0, 0, 2, 1e300}));
  EXPECT_TRUE(holds(tensor({NAN, -INFINITY}, {2}).nan_to_num(),
                    {0, std::numeric_limits<float>::lowest()}));
  const Tensor origin = reals({0}).requires_grad_();
  EXPECT_TRUE(holds(grad({atan2(origin, origin)}, {origin})[0], {0}));
}

TEST(Inverse, PivotsAndKeepsItsPrecision) {
  EXPECT_TRUE(
      holds(reals({0, 2, 4, 0}).view({2, 2}).inverse(), {0, 0.25, 0.5, 0}));
  EXPECT_TRUE(holds(reals({1e-20, 1, 1, 1}).view({2, 2}).inverse(),
                    {-1, 1, 1, 0}, 1e-15));
  EXPECT_EQ(zeros({2, 0, 0}).inverse().shape(), Shape({2, 0, 0}));
  manual_seed(0);
  const Tensor x = randn({2, 3, 12, 12}, {DType::kFloat64});
  EXPECT_LT((matmul(x, x.inverse()) - eye(12)).abs().max().item<double>(),
            1e-11);
}

TEST(Selection, NonzeroAndMaskedSelect) {
  const Tensor x = reals({0, 2, NAN, 0, 0, 3}).view({3, 2}).t();
  EXPECT_TRUE(holds(x.nonzero(), {0, 1, 1, 0, 1, 2}));
  EXPECT_EQ(zeros({2, 0, 3}).nonzero().shape(), Shape({0, 3}));
  EXPECT_EQ(tensor(5).nonzero().shape(), Shape({1, 0}));
  EXPECT_TRUE(holds(x.masked_select(reals({1, 0, 1}) > 0), {0, 0, 2, 3}));
}

TEST(Writes, ReachTheTensorOrThrow) {
  const Tensor x = zeros({2, 3});
  x.diagonal({1}).fill_(1);
  x.view({6})[0].fill_(2);
  x[1].scatter_(0, whole({0, 0}), tensor({3, 4}, {2}));
  EXPECT_TRUE(holds(x, {2, 1, 0, 4, 0, 1}));
  x.scatter_(1, whole({2, 1, 0}).view({1, 3}), x);
  EXPECT_TRUE(holds(x[0], {0, 1, 2}));
  EXPECT_TRUE(fails_with("had to copy", [&] { x.unfold(1, 2, 1)[0].add_(1); }));
  x.t().view({6}).zero_();
  x.t().view({6}).scatter_(0, whole({1}), 5);
  x.t().view({6}).index_put_({whole({2})}, 6);
  EXPECT_TRUE(holds(x, {0, 6, 0, 5, 0, 0}));
}

TEST(FreeFunctions, TakeTheMethodsArguments) {
  const Tensor x = reals({3, 1, 2, 4}).view({2, 2});
  EXPECT_TRUE(holds(sum(square(x), 1, true), {10, 20}));
  EXPECT_TRUE(holds(max(x, 0).indices, {0, 1}));
  EXPECT_TRUE(holds(min(x, t(x)), {3, 1, 1, 4}));
  EXPECT_TRUE(holds(clip(x, {}, 2), {2, 1, 2, 2}));
  EXPECT_TRUE(holds(topk(flatten(x), 1).values, {4}));
  EXPECT_TRUE(holds(split(x, {1, 1}, 1)[1], {1, 4}));
  const InferenceModeGuard inference;
  EXPECT_FALSE(exp(x.detach().requires_grad_()).requires_grad());
}

}  // namespace
}  // namespace tandem::test
