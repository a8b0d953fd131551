// What can be compiled, and how the result may be called and kept.
#include <map>
#include <memory>
#include <thread>
#include <tuple>
#include <type_traits>

#include "tests/contract/both_modes.h"

namespace tandem::test {
namespace {

TANDEM_IN_BOTH_MODES(Threads);

Tensor doubled(T x) { return x * 2; }

struct Scale : nn::Module {
  Tensor weight = add_parameter("weight", constant({3}));
  Tensor forward(T x, double shift = 0) const { return x * weight + shift; }
};

TEST(Callables, AnLvalueModuleIsBorrowed) {
  Scale scale;
  auto f = compile(scale);
  f(constant({2})).backward();
  EXPECT_TRUE(holds(scale.weight.grad(), {2}));
  scale.weight = constant({5});
  EXPECT_TRUE(holds(f(constant({2}), 1), {11}));
}

TEST(Callables, AnRvalueModuleIsOwned) {
  auto f = compile(nn::Sequential(Scale(), nn::ReLU()));
  EXPECT_TRUE(holds(f(constant({-1, 2})), {0, 6}));
}

TEST(Callables, AMutableLambdaIsCopiedAndKeepsItsState) {
  auto counter = [calls = 0](T x) mutable { return x * ++calls; };
  auto f = compile(counter);
  EXPECT_TRUE(holds(f(constant({2})), {2}));
  EXPECT_TRUE(holds(f(constant({2})), {4}));
  EXPECT_TRUE(holds(counter(constant({2})), {2}));
  EXPECT_EQ(f.stats().calls, 2);
}

TEST(Callables, FunctionsPointersMembersAndGenericLambdas) {
  const Tensor x = constant({-3});
  EXPECT_TRUE(holds(compile(doubled)(x), {-6}));
  EXPECT_TRUE(holds(compile(&doubled)(x), {-6}));
  EXPECT_TRUE(holds(compile(&Tensor::abs)(x), {3}));
  const auto sum = compile([](const auto&... terms) { return (terms + ...); });
  EXPECT_TRUE(holds(sum(x, 1, x), {-5}));
  EXPECT_EQ(sum(1, 2), 3);
}

TEST(Callables, ArgumentsKeepTheirValueCategories) {
  auto f = compile([](std::unique_ptr<Tensor> owned, Tensor& out, T optional,
                      const std::map<std::string, Tensor>& named) {
    out = *owned + named.at("shift") + (optional.defined() ? 100 : 0);
  });
  Tensor out;
  f(std::make_unique<Tensor>(constant({1})), out, Tensor(),
    StateDict{{"shift", constant({2})}});
  EXPECT_TRUE(holds(out, {3}));
}

TEST(Callables, ResultsMayBeTuplesMoveOnlyOrReferences) {
  const Tensor x = constant({2});
  const auto [square, name] =
      compile([](T x) { return std::tuple(x * x, std::string("square")); })(x);
  EXPECT_TRUE(holds(square, {4}));
  EXPECT_EQ(name, "square");

  auto boxed = compile([](T x) { return std::make_unique<Tensor>(x + 1); });
  EXPECT_TRUE(holds(*boxed(x), {3}));

  Tensor slot;
  auto store = compile([&](T x) -> Tensor& { return slot = x * 5; });
  static_assert(std::is_same_v<decltype(store(x)), Tensor&>);
  EXPECT_EQ(&store(x), &slot);
  EXPECT_TRUE(holds(slot, {10}));
}

TEST(Lifetime, MovingKeepsThePlansAndTheCounts) {
  auto first = compile(doubled);
  first(constant({1}));
  auto second = std::move(first);
  EXPECT_TRUE(holds(second(constant({4})), {8}));
  EXPECT_EQ(second.stats().calls, 2);
  EXPECT_EQ(second.stats().compilations, 1);
}

TEST(Lifetime, ResultsOutliveTheirCompiledAndDifferentiateTwice) {
  const Tensor x = leaf({2});
  const Tensor y = compile([](T x) { return x * x * x; })(x);
  const Tensor slope = grad({y}, {x}, {.create_graph = true})[0];
  slope.backward();
  EXPECT_TRUE(holds(cat({y, slope, x.grad()}), {8, 12, 12}));
}

TEST(Lifetime, ACompiledHoldsNoTensors) {
  auto f = compile([](T x) { return (x.exp() * x).sum(); });
  const int64_t before = live_bytes();
  f(leaf({1, 2, 3})).backward({.create_graph = true});
  EXPECT_GT(f.stats().compilations, 0);
  EXPECT_EQ(live_bytes(), before);
}

TEST(Nesting, AnInnerCallJoinsTheOuterPlan) {
  auto inner = compile([](T x) { return x * x; });
  auto outer = compile([&](T x) { return inner(inner(x) + 1) * 2; });
  const Tensor x = leaf({2});
  const Tensor y = outer(x);
  EXPECT_EQ(outer.stats().kernel_launches, 1);
  y.backward();
  EXPECT_TRUE(holds(cat({y, x.grad()}), {50, 80}));
  EXPECT_EQ(outer.stats().graph_breaks, 0);
  EXPECT_EQ(inner.stats().calls, 2);
  EXPECT_EQ(inner.stats().compilations, 0);
  EXPECT_TRUE(holds(inner(x), {4}));
  EXPECT_EQ(inner.stats().compilations, 1);
}

TEST(Nesting, AFunctionMayCallItsOwnCompiledForm) {
  std::function<Tensor(T, int)> recurse;
  auto power =
      compile([&](T x, int n) { return n == 1 ? x : x * recurse(x, n - 1); });
  recurse = std::ref(power);
  const Tensor x = leaf({2});
  power(x, 4).backward();
  EXPECT_TRUE(holds(x.grad(), {32}));
  EXPECT_EQ(power.stats().graph_breaks, 0);
}

TEST(Nesting, ACompiledMayBeCompiledAgain) {
  auto twice = compile(compile(doubled));
  EXPECT_TRUE(holds(twice(constant({4})), {8}));
  EXPECT_EQ(twice.stats().recorded_ops, 1);
}

TEST_P(Threads, ShareOneFunctionAndOneParameter) {
  constexpr int kThreads = 4, kSteps = 50;
  const Tensor w = leaf({2});
  const auto f = wrap([&](T x) { return (x * w).square().sum(); });
  std::vector<std::thread> threads;
  threads.reserve(kThreads);
  for (int id = 1; id <= kThreads; ++id) {
    threads.emplace_back([&, id] {
      for (int step = 0; step < kSteps; ++step) {
        const int64_t size = step % 5 + 1;
        const Tensor x = full({size}, 1.0 * id, {.requires_grad = true});
        f(x).backward();
        EXPECT_TRUE(same(x.grad(), full({size}, 8.0 * id)));
      }
    });
  }
  for (std::thread& thread : threads) {
    thread.join();
  }
  // A call adds 2 w size id^2; sizes average 3, and the squares sum to 30.
  EXPECT_TRUE(holds(w.grad(), {4 * 3 * 30 * kSteps}));
  EXPECT_EQ(wrap.stats().calls, wrap.compiles() ? kThreads * kSteps : 0);
}

TEST_P(Threads, HaveTheirOwnRecordingAndGradMode) {
  const Tensor w = leaf({2});
  Tensor from_thread;
  const Tensor y = wrap([&] {
    const NoGradGuard no_grad;
    Tensor pending = w + 1;
    std::thread([&] {
      from_thread = w * w;
      EXPECT_TRUE(holds(from_thread, {4}));
    }).join();
    return pending * from_thread;
  })();
  EXPECT_TRUE(holds(y, {12}));
  EXPECT_TRUE(from_thread.requires_grad());
}

TEST_P(Threads, AnotherMayRunTheBackwardPass) {
  const Tensor x = leaf({3});
  const Tensor y = wrap([](T x) { return x * x; })(x);
  std::thread([&] { y.backward(); }).join();
  EXPECT_TRUE(holds(x.grad(), {6}));
}

}  // namespace
}  // namespace tandem::test
