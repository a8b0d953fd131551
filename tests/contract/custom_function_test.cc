// A user's pure functions, whose backward a compiled function remembers, and
// what their context gives them. hooks_test.cc has the impure ones.
#include <cmath>

#include "tests/contract/both_modes.h"

namespace tandem::test {
namespace {

// The backward functions below count their calls, which a pure one must not do.
int backward_calls = 0;

// factor * x^degree, for a degree of 2 or 3.
Tensor monomial(T x, double factor, int64_t degree, bool pure = true) {
  return custom_function(
      "monomial", {x},
      [&](FunctionContext& context) {
        context.save_for_backward({x});
        context.save_scalars({factor});
        context.save_constants({degree});
        return (degree == 2 ? x * x : x * x * x) * factor;
      },
      [](const FunctionContext& context) -> TensorList {
        ++backward_calls;
        const Tensor x = context.saved(0);
        const Tensor slope = context.constant(0) == 2 ? 2 * x : 3 * x * x;
        return {context.grad() * slope * context.scalar(0)};
      },
      {.pure = pure});
}

// The derivative at 2.
template <class F>
Tensor slope_of(F&& f) {
  const Tensor x = leaf({2});
  f(x).backward();
  return x.grad();
}

TEST(APureFunction, IsSplicedAndTakesEachCallsScalars) {
  auto f = compile([](T x, double factor) { return monomial(x, factor, 2); });
  backward_calls = 0;
  for (const double factor : {3.0, 0.5, -7.0}) {
    EXPECT_TRUE(
        holds(slope_of([&](T x) { return f(x, factor); }), {4 * factor}));
  }
  EXPECT_EQ(backward_calls, 1);
  EXPECT_EQ(f.stats().compilations, 2);
  EXPECT_TRUE(mentions(f.explain(), "2 spliced in from the cache"));
}

TEST(APureFunction, GetsAPlanForEachConstant) {
  auto f = compile([](T x, int64_t degree) { return monomial(x, 1, degree); });
  backward_calls = 0;
  for (const int64_t degree : {2, 3, 2, 3}) {
    EXPECT_TRUE(holds(slope_of([&](T x) { return f(x, degree); }),
                      {degree == 2 ? 4.0 : 12.0}));
  }
  EXPECT_EQ(backward_calls, 2);
}

TEST(AnImpureFunction, RunsItsBackwardOnEveryCall) {
  auto f = compile([](T x) { return monomial(x, 1, 2, /*pure=*/false); });
  backward_calls = 0;
  for (int call = 0; call < 3; ++call) {
    EXPECT_TRUE(holds(slope_of([&](T x) { return f(x); }), {4}));
  }
  EXPECT_EQ(backward_calls, 3);
  EXPECT_TRUE(mentions(f.explain(), "custom function monomial"));
}

Tensors doubled_gradient(const FunctionContext& /*context*/,
                         const Tensors& grads) {
  return {grads[0] * 2};
}
Tensors tripled(const FunctionContext& /*context*/, const Tensors& grads) {
  return {grads[0] * 3};
}

template <class Backward>
Tensor copy_with(T x, Backward backward) {
  return custom_function(
      "copy", {x},
      [](FunctionContext&, const Tensors& in) { return Tensors{in[0] + 0}; },
      backward, {.pure = true})[0];
}

TEST(APureFunction, NeverSharesAPlanWithAnotherOfItsName) {
  auto f = compile([](T x, int64_t factor) {
    using Context = const FunctionContext&;
    switch (factor) {
      case 2:
      case 3:
        return copy_with(x, factor == 2 ? doubled_gradient : tripled);
      case 4:
        return copy_with(
            x, [](Context, const Tensors& g) -> Tensors { return {g[0] * 4}; });
      default:
        return copy_with(
            x, [](Context, const Tensors& g) -> Tensors { return {g[0] * 5}; });
    }
  });
  for (const int64_t factor : {2, 3, 4, 5, 2, 3, 4, 5}) {
    EXPECT_TRUE(holds(slope_of([&](T x) { return f(x, factor); }),
                      {static_cast<double>(factor)}));
  }
  EXPECT_TRUE(mentions(f.explain(), "4 spliced in from the cache"));
}

TEST(APureFunction, MustNotCapture) {
  const Tensor held = constant({1});
  const auto backward = [&](const FunctionContext&, const Tensors&) {
    return Tensors{held};
  };
  EXPECT_TRUE(raises([&] { copy_with(leaf({1}), backward); },
                     {"copy", "captures nothing"}));
}

// A copy of x, with a saved scalar for its backward.
Tensor copy_saving(T x, Scalar scalar, BackwardFunction backward) {
  const auto forward = [&](FunctionContext& context) {
    context.save_for_backward({x});
    context.save_scalars({scalar});
    return x + 0;
  };
  return custom_function("copy", {x}, forward, backward, {.pure = true});
}

// pow has shortcuts for some exponents.
TEST(APureFunction, MayRaiseToASavedScalar) {
  auto f = compile([](T x, double exponent) {
    return copy_saving(x, exponent, [](const FunctionContext& context) {
      return TensorList{context.saved(0).pow(context.scalar(0))};
    });
  });
  for (const double exponent : {2, 3, 2, 4}) {
    EXPECT_TRUE(holds(slope_of([&](T x) { return f(x, exponent); }),
                      {std::pow(2, exponent)}));
  }
}

TEST(APureFunction, ThatReadsATensorStillGetsEachCallsValue) {
  auto f = compile([](T x) {
    return copy_saving(x, 0, [](const FunctionContext& context) {
      return TensorList{context.grad() * context.saved(0).item<double>()};
    });
  });
  for (const double value : {2, 3, 4}) {
    const Tensor x = leaf({value});
    f(x).backward();
    EXPECT_TRUE(holds(x.grad(), {value}));
  }
}

TEST(APureFunction, ThatLooksAtASavedScalarStillGetsEachCallsValue) {
  using Context = const FunctionContext&;
  const BackwardFunction ways[] = {
      [](Context c) {
        return TensorList{c.grad() * c.scalar(0).scalar().to<double>()};
      },
      [](Context c) {
        return TensorList{
            c.grad().repeat_interleave(c.scalar(0)).sum({0}, true)};
      },
      [](Context c) {
        return TensorList{(c.grad() * 0).add(c.scalar(0), {.alpha = 1})};
      }};
  for (const BackwardFunction backward : ways) {
    auto f =
        compile([&](T x, int64_t n) { return copy_saving(x, n, backward); });
    for (const int64_t n : {2, 3, 2, 4}) {
      EXPECT_TRUE(holds(slope_of([&](T x) { return f(x, n); }),
                        {static_cast<double>(n)}));
    }
  }
}

TEST(APureFunction, StillRefusesAScalarThatAnOpChecks) {
  auto f = compile([](T x, int64_t divisor) {
    return copy_saving(x, divisor, [](const FunctionContext& context) {
      const Tensor whole = context.saved(0).to(DType::kInt64);
      return TensorList{context.grad() * whole.floor_divide(context.scalar(0))};
    });
  });
  const Tensor x = leaf({7});
  f(x, 2).backward();
  EXPECT_TRUE(holds(x.grad(), {3}));
  EXPECT_TRUE(raises([&] { f(x, 0).backward(); }, {"divisor is zero"}));
}

TANDEM_IN_BOTH_MODES(AFunctionsContext);

TEST_P(AFunctionsContext, BringsZerosOrNothingForAnUnusedOutput) {
  const auto f = wrap([](T x, bool materialize) {
    return custom_function(
        "pair", {x}, [&](FunctionContext&) { return TensorList{x + 0, x + 1}; },
        [](const FunctionContext& context) -> TensorList {
          return {context.grad(1) * (context.grad(0).defined() ? 2 : 3)};
        },
        {.pure = true, .materialize_grads = materialize})[1];
  });
  for (const bool materialize : {true, false, true, false}) {
    EXPECT_TRUE(holds(slope_of([&](T x) { return f(x, materialize); }),
                      {materialize ? 2.0 : 3.0}));
  }
}

TEST_P(AFunctionsContext, KeepsTheHistoryOfASavedInput) {
  const auto first = wrap([](T x) {
    return grad({monomial(x, 5, 3)}, {x}, {.create_graph = true})[0];
  });
  EXPECT_TRUE(holds(slope_of(first), {60}));
}

TEST_P(AFunctionsContext, LeavesAReturnedTensorsOwnHistoryAlone) {
  const Tensor outside = constant({7});
  const auto f = wrap([&](T x) {
    const TensorList both = custom_function(
        "old", {x}, [&](FunctionContext&) { return TensorList{x, outside}; },
        [](const FunctionContext& context) -> TensorList {
          return {context.grad(0) * 2 + context.grad(1) * 3};
        });
    return both[0] + both[1] + x;
  });
  EXPECT_TRUE(holds(slope_of(f), {6}));
  EXPECT_FALSE(outside.requires_grad());
}

TEST_P(AFunctionsContext, GivesZerosBehindAFunctionOfZeroCurvature) {
  const auto first = wrap([](T x, T w) {
    const TensorList both = custom_function(
        "pair", {x}, [&](FunctionContext&) { return TensorList{x + 0, x + 1}; },
        [](const FunctionContext& context) -> TensorList {
          return {context.grad(1)};
        });
    const Tensor y = with_zero_curvature(both[1]);
    return grad({y}, {x}, {.grad_outputs = {w}, .create_graph = true})[0];
  });
  const Tensor w = leaf({3});
  EXPECT_TRUE(holds(slope_of([&](T x) { return first(x, w); }), {0}));
  EXPECT_TRUE(holds(w.grad(), {1}));
}

TEST(AFunctionsMistake, IsNamed) {
  using Context = const FunctionContext&;
  const auto run = [](BackwardFunction backward) {
    return [=] { copy_saving(leaf({1}), 2, backward).backward(); };
  };
  EXPECT_TRUE(raises(run([](Context c) { return TensorList{c.saved(1)}; }),
                     {"copy", "saved(1)", "saved 1 tensors"}));
  EXPECT_TRUE(raises(run([](Context c) { return TensorList{c.grad(1)}; }),
                     {"grad: index 1"}));
  EXPECT_TRUE(raises(
      run([](Context c) { return TensorList{c.grad() * c.constant(0)}; }),
      {"constant: index 0"}));
  EXPECT_TRUE(raises(run(nullptr), {"copy", "needs a backward"}));
}

}  // namespace
}  // namespace tandem::test
