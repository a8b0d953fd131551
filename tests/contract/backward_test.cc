// Backward passes through and inside regions: separate ones, second-order ones,
// and what they leave alone.
#include <algorithm>
#include <array>
#include <cmath>

#include "tests/contract/both_modes.h"

namespace tandem::test {
namespace {

TANDEM_IN_BOTH_MODES(Backward);

Tensors squares(T a, T b, T c) { return {a * a, b * b, c * c}; }
Tensors cubes(T a, T b, T c) { return {a.pow(3), b.pow(3), c.pow(3)}; }

TEST_P(Backward, LanesThroughAChainOfRegionsGoInAnyOrderWithStepsBetween) {
  const auto first = wrap(squares), second = wrap(cubes);
  std::array order{0, 1, 2};
  do {
    const Tensors x{leaf({1}), leaf({2}), leaf({3})};
    const Tensors h = first(x[0], x[1], x[2]);
    const Tensors y = second(h[0], h[1], h[2]);
    optim::SGD optimizer(x, {.lr = 1});
    for (const int lane : order) {
      optimizer.zero_grad();
      y[lane].backward();
      EXPECT_TRUE(holds(x[lane].grad(), {6 * std::pow(lane + 1, 5)}));
      EXPECT_FALSE(x[(lane + 1) % 3].grad().defined());
      EXPECT_FALSE(x[(lane + 2) % 3].grad().defined());
      optimizer.step();
    }
    EXPECT_TRUE(holds(cat(x), {1 - 6, 2 - 192, 3 - 1458}));
  } while (std::ranges::next_permutation(order).found);
}

TEST_P(Backward, APassInsideARegionRunsAndFreesHistoryOutsideIt) {
  const Tensor a = leaf({1, 2}), b = leaf({3}), c = leaf({4});
  const Tensors h = wrap(squares)(a * a, b, c);
  wrap([](T h) { (h * 2).sum().backward(); })(h[0]);
  EXPECT_TRUE(holds(a.grad(), {8, 64}));
  EXPECT_FALSE(b.grad().defined());
  EXPECT_TRUE(raises([&] { h[0].sum().backward(); }, {"a second time"}));
  h[1].backward();
  EXPECT_TRUE(holds(b.grad(), {6}));
}

TEST_P(Backward, OnePassMayStartInsideARegionAndAnotherAfterIt) {
  const Tensor a = leaf({2}), b = leaf({3});
  const Tensor later = wrap([](T a, T b) {
    Tensor kept = b * b;
    (a * a).backward();
    return kept;
  })(a, b);
  EXPECT_TRUE(holds(a.grad(), {4}));
  EXPECT_FALSE(b.grad().defined());
  later.backward();
  EXPECT_TRUE(holds(b.grad(), {6}));
}

TEST_P(Backward, APathMayLeaveARegionAndComeBackThroughAnotherCall) {
  const auto f = wrap([](T a, T b) { return Tensors{a * b, a + b}; });
  const Tensor x = leaf({2}), y = leaf({3});
  const Tensors first = f(x, y);
  const Tensors second = f(first[0] * 2, first[1]);
  const Tensors gradients = grad({second[0]}, {first[1], x, y});
  EXPECT_TRUE(holds(cat(gradients), {12, 42, 32}));
}

TEST_P(Backward, MoreOutputsThanTheBoundaryListsAreStillSeparate) {
  Tensors x;
  for (int i = 0; i < 70; ++i) {
    x.push_back(leaf({1.0 * i}));
  }
  const Tensors y = wrap([&] {
    Tensors results;
    for (T each : x) {
      results.push_back(each * each);
    }
    return results;
  })();
  for (int i = 0; i < 70; ++i) {
    const Tensors gradients = grad({y[i]}, {x[i], x[(i + 1) % 70]});
    EXPECT_TRUE(holds(gradients[0], {2.0 * i}));
    EXPECT_FALSE(gradients[1].defined());
  }
}

TEST_P(Backward, AnUnreachedGradientIsUndefinedAndAReachedZeroIsNot) {
  const auto f = wrap([](T a, T b, T c) {
    return Tensors{a * 0 + b.detach() + (c > 0), b * c};
  });
  const Tensor a = leaf({1}), b = leaf({2}), c = leaf({3});
  const Tensors gradients = grad({f(a, b, c)[0]}, {a, b, c});
  EXPECT_TRUE(holds(gradients[0], {0}));
  EXPECT_FALSE(gradients[1].defined());
  EXPECT_FALSE(gradients[2].defined());
}

TEST_P(Backward, AdamSkipsAParameterUntilItHasAGradient) {
  const Tensor a = leaf({1}), b = leaf({1});
  optim::Adam optimizer({a, b}, {.lr = 0.125});
  const auto step = wrap([&](int lane) {
    optimizer.zero_grad();
    Tensors{a * 3, b * 3}[lane].backward();
    optimizer.step();
  });
  for (const int lane : {0, 0, 0, 1}) {
    step(lane);
  }
  // Under a constant gradient, each step of Adam is as long as the rate.
  EXPECT_TRUE(holds(cat({a, b}), {0.625, 0.875}));
}

TEST_P(Backward, ThirdDerivativesCrossInAndOutOfRegions) {
  const auto derive =
      wrap([](T y, T x) { return grad({y}, {x}, {.create_graph = true})[0]; });
  const Tensor x = leaf({2});
  const Tensor y = wrap([](T x) { return x * x * x * x; })(x);
  const Tensor first = grad({y}, {x}, {.create_graph = true})[0];
  const Tensor second = derive(first, x);
  second.backward();
  EXPECT_TRUE(holds(cat({first, second, x.grad()}), {32, 48, 48}));
}

// A gradient penalty through every kind of layer, in float64 so that finite
// differences can check it.
class Penalty {
 public:
  Penalty() {
    net_.to(DType::kFloat64);
    image_.requires_grad_();
  }

  Tensor score() const { return net_(image_).sin().sum(); }
  Tensor of(T score) const {
    return grad({score}, {image_}, {.create_graph = true})[0].square().sum();
  }

  void expect_gradients_match_differences() const {
    constexpr double kStep = 1e-6;
    for (T parameter : net_.parameters()) {
      const Tensor direction = randn_like(parameter);
      const auto after_moving = [&](double distance) {
        parameter.detach().add_(direction * distance);
        return of(score()).item<double>();
      };
      const double above = after_moving(kStep);
      const double below = after_moving(-2 * kStep);
      after_moving(kStep);
      const double slope = (above - below) / (2 * kStep);
      EXPECT_NEAR((parameter.grad() * direction).sum().item<double>(), slope,
                  1e-6 * (1 + std::abs(slope)));
    }
  }

 private:
  nn::Sequential net_{nn::Conv2d(2, 3, 3, {.padding = 1}),
                      nn::BatchNorm2d(3),
                      nn::Tanh(),
                      nn::MaxPool2d(2),
                      nn::ConvTranspose2d(3, 2, 2, {.stride = 2}),
                      nn::Flatten(),
                      nn::Linear(32, 2)};
  Tensor image_ = randn({3, 2, 4, 4}, {DType::kFloat64});
};

TEST_P(Backward, BothOrdersOutsideTheRegion) {
  manual_seed(1);
  const Penalty penalty;
  penalty.of(wrap([&] { return penalty.score(); })()).backward();
  penalty.expect_gradients_match_differences();
}

TEST_P(Backward, FirstOrderInsideTheRegion) {
  manual_seed(2);
  const Penalty penalty;
  wrap([&] { return penalty.of(penalty.score()); })().backward();
  penalty.expect_gradients_match_differences();
}

TEST_P(Backward, BothOrdersInsideTheRegion) {
  manual_seed(3);
  const Penalty penalty;
  wrap([&] { penalty.of(penalty.score()).backward(); })();
  penalty.expect_gradients_match_differences();
}

TEST_P(Backward, ADetachedInputsHistoryGoesWhenTheCallerDropsIt) {
  const Tensor a = leaf({1, 2}), w = leaf({3});
  const int64_t before = live_bytes();
  // Its history holds the result of exp, which is far larger than the rest.
  Tensor fake = a.expand({1000, 2}).exp().sum();
  const Tensor y = wrap([](T fake, T w) { return fake.detach() * w; })(fake, w);
  EXPECT_GE(live_bytes() - before, 8000);
  const Tensor value = fake.detach();
  fake = Tensor();
  EXPECT_EQ(live_bytes() - before, 2 * sizeof(float));  // `value` and `y`.
  y.backward();
  EXPECT_TRUE(holds(w.grad(), {value.item<double>()}));
  EXPECT_FALSE(a.grad().defined());
}

TEST(FusedNode, ExplainShowsADetachedInputOutsideTheBoundary) {
  auto f = compile([](T fake, T w) { return (fake.detach() * w).sum(); });
  const Tensor y = f(leaf({1, 2}).exp(), leaf({3, 4}));
  EXPECT_TRUE(mentions(f.explain(), "from exp, argument 0 -- detached"));
  EXPECT_TRUE(mentions(f.explain(), "a leaf, argument 1\n"));
  EXPECT_TRUE(mentions(f.explain(), "from reshape -- reaches inputs 1\n"));
  EXPECT_TRUE(mentions(f.explain(), "saved by mul: float32 [2]"));
  EXPECT_TRUE(mentions(f.to_dot(), "argument 0\\ndetached"));
  EXPECT_TRUE(mentions(f.to_dot(), "output0 -> input1"));
  EXPECT_FALSE(mentions(f.to_dot(), "output0 -> input0"));
}

TEST(FusedNode, ACustomFunctionsNameStaysTextInAGraphvizFile) {
  auto f = compile([](T x) {
    return custom_function(
        "a\"];b\\", {x},
        [](FunctionContext&, const Tensors& in) { return Tensors{in[0] * 2}; },
        [](const FunctionContext&, const Tensors& g) {
          return Tensors{g[0] * 2};
        })[0];
  });
  const Tensor y = f(leaf({1}));
  EXPECT_TRUE(mentions(f.to_dot(), R"(from a\"];b\\")"));
}

TEST(FusedNode, ACapturedLeafIsDetachedLikeAnArgument) {
  const Tensor frozen = leaf({1, 2});
  auto f = compile([&](T w) { return frozen.detach() * w; });
  const Tensor y = f(leaf({3, 4}));
  EXPECT_TRUE(mentions(f.explain(), "a leaf -- detached"));
}

TEST(FusedNode, EachPatternOfAPassHasItsOwnFusedPlan) {
  auto f = compile([](T a, T b) {
    return Tensors{(a.sin() * b.exp()).sum(), b.tanh().square().sum()};
  });
  const Tensor a = leaf({1, 2}), b = leaf({3, 4});
  const std::vector<std::function<void(const Tensors&)>> patterns{
      [&](const Tensors& y) { grad({y[0]}, {a}); },
      [&](const Tensors& y) { grad({y[0]}, {b}); },
      [&](const Tensors& y) { grad({y[0]}, {a, b}); },
      [&](const Tensors& y) { grad({y[1]}, {a, b}); },
      [&](const Tensors& y) { grad(y, {a, b}); }};
  for (const int new_plans : {1, 0}) {
    for (const auto& differentiate : patterns) {
      const Tensors y = f(a, b);
      const CompileStats before = f.stats();
      differentiate(y);
      const CompileStats after = f.stats();
      EXPECT_EQ(after.compilations - before.compilations, new_plans);
      EXPECT_LT(after.kernel_launches - before.kernel_launches,
                after.recorded_ops - before.recorded_ops);
    }
  }
  EXPECT_TRUE(mentions(f.explain(), "Plan of a backward pass"));
}

}  // namespace
}  // namespace tandem::test
