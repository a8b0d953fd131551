// Backward passes and optimizer updates that are spliced in from the cache, and
// those that must not be.
#include "tests/contract/both_modes.h"

namespace tandem::test {
namespace {

// The share of the ops that `action` records which were spliced in.
double spliced_share(const internal::CompiledBase& f,
                     const std::function<void()>& action) {
  const CompileStats before = f.stats();
  action();
  return static_cast<double>(f.stats().spliced_ops - before.spliced_ops) /
         static_cast<double>(f.stats().recorded_ops - before.recorded_ops);
}

TEST(ABackwardPlan, TakesEachCallsScalarsAndOffsets) {
  auto f = compile([](T x, int64_t t, double factor, double slope) {
    return nn::leaky_relu(x[t].square() * factor, slope).sum();
  });
  for (int64_t t = 0; t < 3; ++t) {
    const Tensor x = leaf({1, 2, 3});
    const auto factor = static_cast<double>(-2 - t);
    const double slope = 0.25 * static_cast<double>(t);
    const Tensor y = f(x, t, factor, slope);
    EXPECT_EQ(spliced_share(f, [&] { y.backward(); }), t == 0 ? 0 : 1);
    std::vector<double> expected(3);
    expected[t] = 2 * static_cast<double>(t + 1) * factor * slope;
    EXPECT_TRUE(holds(x.grad(), expected));
  }
  EXPECT_EQ(f.stats().compilations, 2);
  EXPECT_TRUE(mentions(f.explain(), "2 spliced in from the cache"));
}

TEST(ABackwardPlan, HasASlotForEachWantedInputThatItsOutputsReach) {
  auto f = compile([](T a, T b, T c) {
    return std::pair((a * b).sum(), (b.detach() * c).sum());
  });
  for (int round = 0; round < 2; ++round) {
    const Tensor a = leaf({2}), b = leaf({3}), c = leaf({5});
    const auto [first, second] = f(a, b, c);
    EXPECT_TRUE(holds(grad({first}, {b}, {.retain_graph = true})[0], {2}));
    second.backward();
    EXPECT_FALSE(b.grad().defined());
    first.backward();
    EXPECT_TRUE(holds(cat({a.grad(), b.grad(), c.grad()}), {3, 2, 3}));
  }
  for (const char* slots : {"inputs 1\n", "inputs 2\n", "inputs 0, 1\n"}) {
    EXPECT_TRUE(mentions(f.explain(), std::string("with slots for ") + slots));
  }
  EXPECT_TRUE(mentions(f.explain(), "3 spliced in from the cache"));
}

TEST(ABackwardPlan, StillFreesAndChecksWhatWasSaved) {
  auto f = compile([](T x) { return (x * x).sum(); });
  for (int round = 0; round < 3; ++round) {
    const Tensor w = leaf({1, 2});
    Tensor x = w * 1;
    const Tensor y = f(x), z = f(w * 1), modified = f(x);
    z.backward();
    EXPECT_TRUE(raises([&] { z.backward(); }, {"a second time"}));
    y.backward();
    x.add_(1);
    EXPECT_TRUE(raises([&] { modified.backward(); }, {"modified", "add_"}));
  }
  EXPECT_GT(f.stats().spliced_ops, 0);
}

TEST(ABackwardPlan, HandsOnTheSameTensorsAsEagerMode) {
  auto f = compile([](T a, T b) { return a + b; });
  for (int round = 0; round < 2; ++round) {
    const Tensor a = leaf({1}), b = leaf({2}), given = leaf({3});
    const Tensors both = grad({f(a, b)}, {a, b}, {.grad_outputs = {given}});
    EXPECT_TRUE(both[0].is_same(given));
    EXPECT_TRUE(both[1].is_same(given));
  }
  EXPECT_TRUE(mentions(f.explain(), "1 spliced in from the cache"));
}

// A gradient that nothing else sees is added to in place.
TEST(ABackwardPlan, NeverWritesToAGradientThatTheUserHolds) {
  auto f = compile([](T x) { return x[0] * 2; });
  for (const bool holds_it : {false, false, true, true}) {
    const Tensor x = leaf({1, 2}), given = constant({5, 6});
    const Tensor part = f(x);
    const Tensor whole = holds_it ? x + 0 : x * 1;
    EXPECT_TRUE(
        holds(grad({part, whole}, {x}, {.grad_outputs = {Tensor(), given}})[0],
              {7, 6}));
    EXPECT_TRUE(holds(given, {5, 6}));
  }
}

TEST(ABackwardPlan, GivesWayToWhatCouldDifferAndSaysSo) {
  int calls = 0;
  Tensor inside;
  auto f = compile([&](T x, bool custom) {
    inside = x.exp();
    if (!custom) {
      return inside.sum();
    }
    return custom_function(
        "counted", {inside},
        [](FunctionContext&, const Tensors& in) -> Tensors {
          return {in[0].sum()};
        },
        [&](const FunctionContext&, const Tensors& g) -> Tensors {
          return {g[0].expand({1}) * ++calls};
        })[0];
  });
  const auto slope = [&](bool custom, const std::function<void()>& before) {
    const Tensor x = leaf({0});
    const Tensor y = f(x, custom);
    before();
    y.backward();
    return x.grad();
  };
  for (const double round : {1, 2}) {
    EXPECT_TRUE(holds(slope(false, [] {}), {1}));
    EXPECT_TRUE(holds(
        slope(false, [&] { inside.register_hook([](T g) { return g * 3; }); }),
        {3}));
    slope(false, [&] { inside.retain_grad(); });
    EXPECT_TRUE(holds(inside.grad(), {1}));
    EXPECT_TRUE(holds(slope(true, [] {}), {round}));
  }
  for (const char* phrase :
       {"1 spliced in", "op by op: a tensor inside has a hook",
        "2 recorded op by op: a tensor inside retains its gradient",
        "2 recorded op by op: it holds a custom function",
        "custom function counted"}) {
    EXPECT_TRUE(mentions(f.explain(), phrase));
  }
}

TEST(AWholeStep, SplicesInEverythingButItsForwardPass) {
  const nn::Sequential net(nn::Linear(4, 8), nn::BatchNorm1d(8),
                           nn::LeakyReLU(0.2), nn::Linear(8, 1));
  optim::AdamW optimizer(net.parameters());
  const Tensor x = randn({5, 4}), y = rand({5, 1});
  const auto loss = [&] {
    const Tensor logits = nn::softplus(net(x));
    return nn::binary_cross_entropy_with_logits(logits, y) +
           nn::binary_cross_entropy(logits.sigmoid(), y);
  };
  auto forward = compile(loss);
  forward();
  auto step = compile([&] {
    optimizer.zero_grad();
    loss().backward();
    optimizer.step();
  });
  step();
  step();
  const CompileStats before = step.stats();
  step();
  const CompileStats after = step.stats();
  const int64_t seed = 1;  // The loss's own gradient.
  EXPECT_EQ(after.recorded_ops - before.recorded_ops -
                (after.spliced_ops - before.spliced_ops),
            forward.stats().recorded_ops + seed);
  EXPECT_EQ(after.compilations, 2);  // The first step makes Adam's averages.
}

TEST(AnOptimizerOfOnesOwn, RunsOnEveryStep) {
  struct Nudged : optim::Optimizer {
    explicit Nudged(T w)
        : Optimizer("Nudged", {w}, {{"lr", 1}, {"weight_decay", 0}},
                    {{"exp_avg"}, {"exp_avg_sq"}}, [](const Update& u) {
                      optim::adam(u.params, u.grads, u.average(0), u.average(1),
                                  {}, u.state_steps, {.lr = u.options[0]});
                      u.params[0].add_(10 * u.state_steps[0]);
                    }) {}
  };
  const Tensor w = leaf({0});
  Nudged optimizer(w);
  auto step = compile([&] { optimizer.step(); });
  w.set_grad(constant({1}));
  for (int i = 0; i < 3; ++i) {
    step();
  }
  EXPECT_TRUE(holds(w, {10 + 20 + 30 - 3}));
  EXPECT_GT(step.stats().spliced_ops, 0);
}

TEST(ASplicedUpdate, CountsAsAWriteAndSeesWhenTensorsAlias) {
  const Tensor w = leaf({1, 2});
  optim::SGD optimizer({w}, {.lr = 0.5});
  for (int round = 0; round < 2; ++round) {
    const Tensor stale = (w * w).sum();
    w.set_grad(constant({0, 0}));
    optimizer.step();
    EXPECT_TRUE(raises([&] { stale.backward(); }, {"modified", "add_"}));
    w.set_grad(w.detach());
    optimizer.step();
  }
  EXPECT_TRUE(holds(w, {0.25, 0.5}));
}

}  // namespace
}  // namespace tandem::test
