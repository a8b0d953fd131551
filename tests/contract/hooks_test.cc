// User code in a backward pass: hooks, retained gradients and custom functions.
#include <stdexcept>
#include <thread>
#include <utility>

#include "tests/contract/both_modes.h"

namespace tandem::test {
namespace {

TANDEM_IN_BOTH_MODES(Hooks);
TANDEM_IN_BOTH_MODES(CustomFunctions);

TEST_P(Hooks, RunOnceInOrderOnTheWholeGradient) {
  const Tensor a = leaf({1, 2});
  Tensors seen;
  const auto f = wrap([&](T a) {
    const Tensor h = a * 2;
    h.register_hook([](T g) { return g + 1; });
    h.register_hook([&](T g) { seen.push_back(g); });
    h.register_hook([](T g) { return g * 10; });
    return (h * h + h).sum();
  });
  f(a).backward();
  ASSERT_EQ(seen.size(), 1);
  EXPECT_TRUE(holds(seen[0], {6, 10}));
  EXPECT_TRUE(holds(a.grad(), {120, 200}));
}

TEST_P(Hooks, OnALeafApplyToEveryCallUntilRemoved) {
  const Tensor a = leaf({1});
  const auto step = wrap([](T a) { (a * 2).backward(); });
  step(a);
  const HookHandle handle = a.register_hook([](T g) { return g * 10; });
  step(a);
  step(a);
  handle.remove();
  step(a);
  EXPECT_TRUE(holds(a.grad(), {2 + 20 + 20 + 2}));
}

TEST_P(Hooks, RemovingOneReleasesWhatItCaptured) {
  const Tensor a = leaf({1});
  const int64_t before = live_bytes();
  const HookHandle handle = wrap([](T a) {
    return a.register_hook([scale = a.detach() + 1](T g) { return g * scale; });
  })(a);
  EXPECT_GT(live_bytes(), before);
  handle.remove();
  EXPECT_EQ(live_bytes(), before);
}

TEST_P(Hooks, OneMayRemoveItself) {
  const Tensor a = leaf({1});
  HookHandle handle;
  handle = a.register_hook([&handle, scale = constant({10})](T g) {
    handle.remove();
    return g * scale;
  });
  const auto step = wrap([](T a) { (a * 2).backward(); });
  step(a);
  step(a);
  EXPECT_TRUE(holds(a.grad(), {20 + 2}));
}

TEST_P(Hooks, OnALaneWithoutAGradientStaySilent) {
  int calls = 0;
  const Tensors y = wrap([&](T a) {
    const Tensor other = a.exp();
    other.register_hook([&](T /*gradient*/) { ++calls; });
    return Tensors{a * a, other * 2};
  })(leaf({1}));
  y[0].backward();
  EXPECT_EQ(calls, 0);
  y[1].backward();
  EXPECT_EQ(calls, 1);
}

TEST_P(Hooks, MayHandTheGradientToAnotherThreadOnceTheCallHasReturned) {
  const Tensor a = leaf({3});
  const Tensors results = wrap([](T a) {
    const Tensor h = a * 2;
    return Tensors{h, h * h};
  })(a);
  results[0].register_hook([](T g) {
    std::thread([g, half = g / 2] {
      EXPECT_TRUE(holds(cat({g, half}), {12, 6}));
    }).join();
  });
  results[1].backward();
  EXPECT_TRUE(holds(a.grad(), {24}));
}

TEST_P(Hooks, MayReadTheGradientAtTheCostOfABreak) {
  const Tensor a = leaf({3});
  const auto f = wrap([](T a) {
    const Tensor h = a * 2;
    h.register_hook([](T g) { return g / g.item<double>(); });
    return h * h;
  });
  wrap([&] { f(a).backward(); })();
  EXPECT_TRUE(holds(a.grad(), {2}));
  expected_breaks = 1;
}

TEST_P(Hooks, FireInTheSameOrderInBothModes) {
  const auto order_of_hooks = [](const std::function<Tensor(T, T, T)>& f) {
    std::string order;
    const Tensor a = leaf({1}), b = leaf({2}), c = leaf({3});
    a.register_hook([&](T /*gradient*/) { order += 'a'; });
    b.register_hook([&](T /*gradient*/) { order += 'b'; });
    c.register_hook([&](T /*gradient*/) { order += 'c'; });
    f(a, b, c).backward();
    return order;
  };
  const auto f = [](T a, T b, T c) { return c * 2 * a + b; };
  EXPECT_EQ(order_of_hooks(wrap(f)), order_of_hooks(f));
}

TEST_P(Hooks, OfLeavesAndResultsInterleaveAlikeInBothModes) {
  std::string order;
  const auto f = [&](T a) {
    const Tensor h = a * 2;
    const Tensor b = leaf({2});
    h.register_hook([&](T /*gradient*/) { order += 'h'; });
    b.register_hook([&](T /*gradient*/) { order += 'b'; });
    return h * b;
  };
  f(leaf({1})).backward();
  const std::string eager = std::exchange(order, "");
  wrap(f)(leaf({1})).backward();
  EXPECT_EQ(order, eager);
}

TEST_P(Hooks, AnExceptionFromOneEndsThePassAndNothingElse) {
  const auto f = wrap([](T a, bool throws) {
    const Tensor h = a * a;
    h.register_hook([throws](T /*gradient*/) {
      if (throws) {
        throw std::logic_error("from a hook");
      }
    });
    return h * 3;
  });
  const Tensor a = leaf({2});
  EXPECT_THROW(f(a, true).backward(), std::logic_error);
  EXPECT_FALSE(a.grad().defined());
  EXPECT_TRUE(is_grad_enabled());
  f(a, false).backward();
  EXPECT_TRUE(holds(a.grad(), {12}));
}

TEST_P(Hooks, RetainGradInsideARegionAccumulatesOverPasses) {
  Tensor h;
  const Tensor y = wrap([&](T a) {
    h = a * 2;
    h.retain_grad();
    Tensor y = (h * h).sum();
    y.backward({.retain_graph = true});
    return y;
  })(leaf({1, 2}));
  EXPECT_TRUE(holds(h.grad(), {4, 8}));
  y.backward();
  EXPECT_TRUE(holds(h.grad(), {8, 16}));
}

TEST_P(Hooks, AfterAWriteAHookSeesTheOldValueAndGradTheNew) {
  const Tensor a = leaf({1, 2});
  Tensor seen;
  const Tensor h = wrap([&](T a) {
    const Tensor h = a * 1;
    h.register_hook([&](T g) { seen = g; });
    h.retain_grad();
    return h.mul_(3);
  })(a);
  h.sum().backward();
  EXPECT_TRUE(holds(seen, {3, 3}));
  EXPECT_TRUE(holds(h.grad(), {1, 1}));
}

TEST_P(Hooks, MerelyPassingAViewDoesNotMoveItsRetainedGradient) {
  const Tensor h = leaf({1, 2}) * 1;
  const Tensor view = h.narrow(0, 0, 1);
  view.retain_grad();
  const Tensor y = view.sum();
  h.mul_(2);
  EXPECT_TRUE(holds(wrap([](T view) { return view.detach() + 1; })(view), {3}));
  y.backward();
  EXPECT_TRUE(holds(view.grad(), {1}));
}

TEST_P(Hooks, GradForAnIntermediateFreesOnlyWhatLiesAfterIt) {
  const Tensor a = leaf({1, 2});
  const Tensors results = wrap([](T a) {
    const Tensor h = a * a;
    return Tensors{h, grad({(h * h).sum()}, {h})[0]};
  })(a);
  EXPECT_TRUE(holds(results[1], {2, 8}));
  EXPECT_FALSE(a.grad().defined());
  results[0].backward({.gradient = results[1]});
  EXPECT_TRUE(holds(a.grad(), {4, 32}));
}

// Returns x^2 and x^3, and notes which gradients each pass brings.
Tensors powers(T x) {
  return custom_function(
      "powers", {x},
      [](FunctionContext& context, const Tensors& in) -> Tensors {
        context.save_for_backward(in);
        return {in[0].square(), in[0].square() * in[0]};
      },
      [](const FunctionContext& context, const Tensors& g) -> Tensors {
        const Tensor x = context.saved(0);
        return {g[0] * 2 * x + g[1] * 3 * x.square()};
      });
}

TEST_P(CustomFunctions, AnOutputWithNoGradientBringsZeros) {
  const Tensor x = leaf({2});
  const Tensors y = wrap([&](T x) { return powers(x); })(x);
  EXPECT_TRUE(holds(cat(y), {4, 8}));
  EXPECT_TRUE(holds(grad({y[1]}, {x}, {.retain_graph = true})[0], {12}));
  EXPECT_TRUE(holds(grad({y[0]}, {x}, {.retain_graph = true})[0], {4}));
  EXPECT_TRUE(holds(grad(y, {x})[0], {16}));
  EXPECT_TRUE(raises([&] { y[0].backward(); }, {"powers a second time"}));
}

TEST_P(CustomFunctions, DifferentiateTwiceThroughASavedInput) {
  const Tensor x = leaf({2});
  const Tensor slope = wrap([&](T x) {
    return grad({powers(x)[1]}, {x}, {.create_graph = true})[0];
  })(x);
  slope.backward();
  EXPECT_TRUE(holds(x.grad(), {12}));
}

TEST_P(CustomFunctions, DifferentiateTwiceThroughASavedOutput) {
  const auto reciprocal = wrap([](T x) {
    return custom_function(
        "reciprocal", {x},
        [](FunctionContext& context, const Tensors& in) -> Tensors {
          const Tensor y = 1 / in[0];
          context.save_for_backward({y});
          return {in[0] > 0, y};
        },
        [](const FunctionContext& context, const Tensors& g) -> Tensors {
          return {-g[1] * context.saved(0).square()};
        });
  });
  const Tensor x = leaf({2});
  const Tensors y = reciprocal(x);
  EXPECT_FALSE(y[0].requires_grad());
  grad({y[1]}, {x}, {.create_graph = true})[0].backward();
  EXPECT_TRUE(holds(x.grad(), {0.25}));
}

TEST_P(CustomFunctions, TheirRuleIsUsedAndMayLeaveAGradientUndefined) {
  const Tensor a = leaf({1, 2}), b = leaf({3, 4});
  const auto reversed = wrap([](T a, T b) {
    return custom_function(
        "reversed", {a * 2, b * b},
        [](FunctionContext&, const Tensors& in) { return Tensors{in[0]}; },
        [](const FunctionContext&, const Tensors& g) {
          return Tensors{-g[0], Tensor()};
        })[0];
  });
  reversed(a, b).sum().backward();
  EXPECT_TRUE(holds(a.grad(), {-2, -2}));
  EXPECT_FALSE(b.grad().defined());
}

TEST_P(CustomFunctions, TheirBackwardMayRunAPassOfItsOwn) {
  const Tensor x = leaf({2}), w = leaf({3});
  const auto block = [&](T x) { return x * x * w; };
  const auto checkpointed = wrap([&](T x) {
    return custom_function(
        "checkpoint", {x},
        [&](FunctionContext& context, const Tensors& in) -> Tensors {
          context.save_for_backward(in);
          return {block(in[0])};
        },
        [&](const FunctionContext& context, const Tensors& g) -> Tensors {
          const GradModeGuard enabled(true);
          const Tensor again = context.saved(0).detach().requires_grad_();
          block(again).backward({.gradient = g[0]});
          return {again.grad()};
        })[0];
  });
  (checkpointed(x) * 10).backward();
  EXPECT_TRUE(holds(cat({x.grad(), w.grad()}), {120, 40}));
}

TEST_P(CustomFunctions, AWrongNumberOrShapeOfGradientsNamesTheFunction) {
  const auto f = wrap([](T x, const Tensors& gradients) {
    custom_function(
        "faulty", {x},
        [](FunctionContext&, const Tensors& in) {
          return Tensors{in[0].sum()};
        },
        [&](const FunctionContext&, const Tensors&) { return gradients; })[0]
        .backward();
  });
  const Tensor x = leaf({1, 2});
  EXPECT_TRUE(raises([&] { f(x, {}); }, {"faulty", "0 gradients for 1"}));
  EXPECT_TRUE(raises([&] { f(x, {ones({3})}); }, {"faulty", "[3]", "[2]"}));
}

}  // namespace
}  // namespace tandem::test
