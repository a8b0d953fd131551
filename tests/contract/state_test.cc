// Nothing goes stale between calls, and only a new graph compiles a new plan.
#include <cmath>

#include "tests/contract/both_modes.h"

namespace tandem::test {
namespace {

TANDEM_IN_BOTH_MODES(State);

TEST_P(State, ACapturedScalarChangesWithoutRecompiling) {
  double scale = 0;
  const auto f = wrap([&](T x) { return x * scale + 1; });
  for (const double value : {2.0, 1.0, 0.0, -0.5}) {
    scale = value;
    const Tensor x = leaf({3});
    const Tensor y = f(x);
    y.backward();
    EXPECT_TRUE(holds(cat({y, x.grad()}), {3 * value + 1, value}));
  }
  // One plan for the call, and one for its backward pass.
  EXPECT_EQ(wrap.stats().compilations, wrap.compiles() ? 2 : 0);
}

TEST_P(State, ScalarsThatWereEqualMayDiffer) {
  const auto f = wrap([](T x, double p, double q) { return x * p - x * q; });
  EXPECT_TRUE(holds(f(constant({3}), 2, 2), {0}));
  EXPECT_TRUE(holds(f(constant({3}), 2, 5), {-9}));
}

TEST_P(State, AViewOffsetChangesWithoutRecompiling) {
  const Tensor data = leaf({1, 2, 3, 4, 5}), sums = zeros({4});
  const auto f = wrap([&](int start) {
    const Tensor y = data.narrow(0, start, 2).square().sum();
    sums.select(0, start).copy_(y.detach());
    return grad({y}, {data})[0];
  });
  EXPECT_TRUE(holds(f(1), {0, 4, 6, 0, 0}));
  EXPECT_TRUE(holds(f(0), {2, 4, 0, 0, 0}));
  EXPECT_TRUE(holds(f(3), {0, 0, 0, 8, 10}));
  EXPECT_TRUE(holds(sums, {5, 13, 0, 41}));
  EXPECT_EQ(wrap.stats().compilations, wrap.compiles() ? 1 : 0);
}

TEST_P(State, ACapturedTensorMayBeWrittenOrReplaced) {
  Tensor shift = constant({1});
  const auto f = wrap([&](T x) { return x + shift; });
  const Tensor x = constant({10});
  EXPECT_TRUE(holds(f(x), {11}));
  shift.add_(1);
  EXPECT_TRUE(holds(f(x), {12}));
  shift = constant({3, 4});
  EXPECT_TRUE(holds(f(x), {13, 14}));
}

TEST_P(State, ShapesStridesAndTypesMayChange) {
  const auto f = wrap([](T x) { return (x * 2).sum(0); });
  const Tensor x = constant({1, 2, 3, 4}).reshape({2, 2});
  EXPECT_TRUE(holds(f(x), {8, 12}));
  EXPECT_TRUE(holds(f(x.transpose(0, 1)), {6, 14}));
  EXPECT_TRUE(holds(f(x.narrow(0, 1, 1)), {6, 8}));
  EXPECT_TRUE(holds(f(x.narrow(0, 0, 0)), {0, 0}));
  const Tensor integers = f(x.to(DType::kInt64));
  EXPECT_EQ(integers.dtype(), DType::kInt64);
  EXPECT_TRUE(holds(integers, {8, 12}));
}

TEST_P(State, GradModeAndFrozenParametersAreReadOnEachCall) {
  const Tensor w = leaf({2});
  const auto f = wrap([&] { return w.exp() * 2; });
  {
    const NoGradGuard no_grad;
    EXPECT_FALSE(f().requires_grad());
  }
  f().backward();
  EXPECT_TRUE(holds(w.grad(), {2 * std::exp(2)}));
  const Tensor made_before_freezing = f();
  w.requires_grad_(false);
  EXPECT_FALSE(f().requires_grad());
  made_before_freezing.backward();
  EXPECT_TRUE(holds(w.grad(), {2 * std::exp(2)}));
}

TEST_P(State, TrainAndEvalSwitchDropoutAndBatchNorm) {
  const auto make = [] {
    return nn::Sequential(nn::BatchNorm1d(4), nn::Dropout(0.5));
  };
  nn::Sequential net = make(), reference = make();
  const auto f = wrap([&](T x) { return net(x); });
  uint64_t seed = 0;
  for (const bool training : {true, false, true, false}) {
    const Tensor x = randn({8, 4});
    net.train(training);
    reference.train(training);
    manual_seed(++seed);
    const Tensor y = f(x);
    manual_seed(seed);
    EXPECT_TRUE(same(y, reference(x)));
    EXPECT_EQ((y == 0).sum().item<int>() > 0, training);
  }
  EXPECT_TRUE(holds(net.state_dict().at("0.num_batches_tracked"), {2}));
}

TEST_P(State, TheLearningRateChangesWithoutRecompiling) {
  const Tensor w = leaf({0});
  optim::Adam optimizer({w});
  const auto step = wrap([&] {
    optimizer.zero_grad();
    (w * 3).backward();
    optimizer.step();
  });
  // The first step also makes the optimizer's state.
  for (const double lr : {1.0, 0.5}) {
    optimizer.set_lr(lr);
    step();
  }
  const int64_t compilations = wrap.stats().compilations;
  for (const double lr : {0.25, 0.0, 0.125}) {
    optimizer.set_lr(lr);
    step();
  }
  EXPECT_TRUE(holds(w, {-1.875}));
  EXPECT_EQ(wrap.stats().compilations, compilations);
}

TEST_P(State, ATemporaryThatEscapesOnALaterCallIsComputed) {
  Tensor kept;
  const auto f = wrap([&](T x, bool keeps) {
    const Tensor h = x + 1;
    kept = keeps ? h : Tensor();
    return h * 2;
  });
  EXPECT_TRUE(holds(f(constant({1}), false), {4}));
  EXPECT_TRUE(holds(f(constant({2}), true), {6}));
  EXPECT_TRUE(holds(kept, {3}));
}

TEST_P(State, RandomNumbersAreExactlyEagers) {
  const auto draw = [] {
    rand({7});  // Unused, but it moves the stream on.
    const Tensor first = rand({5}), second = rand({5});
    return cat({first, second, randn({1001}), randint(-3, 9, {6}), randperm(6),
                nn::dropout(ones({9}))});
  };
  const auto three_draws = [](const std::function<Tensor()>& source) {
    manual_seed(7);
    return cat({source(), source(), rand({3})}).to_vector<float>();
  };
  EXPECT_EQ(three_draws(wrap(draw)), three_draws(draw));
  EXPECT_EQ(wrap.stats().compilations, wrap.compiles() ? 1 : 0);
}

TEST_P(State, SeedingInsideARegionTakesEffectAtThatPoint) {
  const Tensors draws = wrap([] {
    manual_seed(1);
    const Tensor first = rand({4}), second = rand({4});
    manual_seed(1);
    return Tensors{first, second, rand({4})};
  })();
  EXPECT_TRUE(same(draws[2], draws[0]));
  EXPECT_FALSE(same(draws[1], draws[0]));
  EXPECT_TRUE(same(rand({4}), draws[1]));
}

TEST_P(State, ABranchOnAValueIsTakenAfreshAndCountsABreak) {
  const auto f =
      wrap([](T x) { return x.sum().item<float>() > 0 ? x * x : x * -3; });
  const Tensor positive = leaf({2}), negative = leaf({-2});
  f(positive).backward();
  f(negative).backward();
  EXPECT_TRUE(holds(cat({positive.grad(), negative.grad()}), {4, -3}));
  expected_breaks = 2;
}

TEST_P(State, HistoryRunsAcrossTheBreaksOfALoop) {
  const auto f = wrap([](T x) {
    Tensor y = x;
    while (y.item<float>() < 10) {
      y = y * x;
    }
    return y;
  });
  const Tensor x = leaf({2});
  const Tensor y = f(x);
  y.backward();
  EXPECT_TRUE(holds(cat({y, x.grad()}), {16, 32}));
  expected_breaks = 3;  // The first test of the loop reads an input.
}

TEST_P(State, ReadingWhatTheCallDidNotComputeIsNoBreak) {
  const auto f = wrap([](T x, T k) {
    const Tensor h = x + 1;
    return h * k.item<double>() * constant({2}).item<double>() * h.numel();
  });
  EXPECT_TRUE(holds(f(constant({1, 2}), constant({5})), {40, 60}));
}

TEST(GraphBreaks, ExplainGivesTheReasonForEach) {
  auto f = compile([](T x) {
    const auto sum = x.sum().item<double>();
    return (x * sum).to_vector<double>();
  });
  EXPECT_EQ(f(constant({1, 2})), (std::vector<double>{3, 6}));
  EXPECT_TRUE(mentions(f.explain(), "1 graph break for item()"));
  EXPECT_TRUE(mentions(f.explain(), "1 graph break for to_vector()"));
  EXPECT_TRUE(mentions(f.to_dot(), "1 graph break for item()"));
}

}  // namespace
}  // namespace tandem::test
