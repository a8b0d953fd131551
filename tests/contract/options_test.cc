// CompileOptions, and what a function does whose plans do not repeat.
#include "tensor/ir/interned_layout.h"
#include "tests/contract/both_modes.h"

namespace tandem::test {
namespace {

Tensor count_to(int64_t size) { return (ones({size}) * 2).sum() / 2; }

TEST(CompileOptions, ADisabledFunctionRunsEagerly) {
  auto f =
      compile([](T x) { return (x * 2).item<double>(); }, {.enabled = false});
  EXPECT_EQ(f(constant({4})), 8);
  EXPECT_EQ(f.stats().calls, 1);
  EXPECT_EQ(f.stats().recorded_ops, 0);
  EXPECT_EQ(f.stats().graph_breaks, 0);
  EXPECT_TRUE(mentions(f.explain(), "not enabled"));
}

TEST(CompileOptions, TheCacheKeepsToItsBudget) {
  const auto compilations = [](const CompileOptions& options) {
    auto f = compile(count_to, options);
    for (const int64_t size : {2, 3, 2, 4, 2, 3, 3}) {
      EXPECT_EQ(f(size).item<int64_t>(), size);
    }
    return f.stats().compilations;
  };
  EXPECT_EQ(compilations({}), 3);
  EXPECT_EQ(compilations({.max_plans = 2}), 4);
  EXPECT_EQ(compilations({.max_cache_bytes = 0}), 6);
}

TEST(CompileOptions, BadOnesAreRefused) {
  EXPECT_TRUE(raises([] { compile(count_to, {.max_plans = 0}); },
                     {"max_plans must be at least 1, but is 0"}));
  EXPECT_TRUE(raises([] { compile(count_to, {.max_cache_bytes = -1}); },
                     {"max_cache_bytes", "-1"}));
  EXPECT_TRUE(raises([] { compile(count_to, {.patience = 0}); }, {"patience"}));
}

TEST(AFunctionThatNeverRepeats, StopsCompilingUntilItDoes) {
  auto f = compile(count_to, {.patience = 4});
  for (int64_t size = 2; size < 300; ++size) {
    EXPECT_EQ(f(size).item<int64_t>(), size);
  }
  EXPECT_EQ(f.stats().compilations, 5);
  EXPECT_TRUE(mentions(f.explain(), "293 calls ran eagerly"));
  const int64_t launches = f.stats().kernel_launches;
  for (int call = 0; call < 12; ++call) {
    f(7);
  }
  EXPECT_EQ(f.stats().compilations, 6);
  EXPECT_GT(f.stats().kernel_launches, launches);
}

TEST(AFunctionWithManyShapes, GetsAPlanForEachIfTheyFitTheCache) {
  const auto cycle = [](int64_t sizes) {
    auto f = compile(count_to);
    for (int64_t call = 0; call < 10 * sizes; ++call) {
      f(2 + call % sizes);
    }
    return f.stats().compilations;
  };
  EXPECT_EQ(cycle(100), 100);
  EXPECT_EQ(cycle(200), 17);
}

TEST(AFunctionWithMuchArithmetic, GetsItsPlansAtOnce) {
  const Tensor x = ones({400, 256}), w = ones({256, 256});
  auto f =
      compile([&](int64_t rows) { return matmul(x.narrow(0, 0, rows), w); },
              {.patience = 2});
  for (int64_t rows = 100; rows < 115; ++rows) {
    f(rows);
  }
  EXPECT_EQ(f.stats().compilations, 15);
  for (int64_t rows = 115; rows < 140; ++rows) {
    f(rows);
  }
  EXPECT_EQ(f.stats().compilations, 17);
}

// It comes last, since the table stays full.
TEST(MoreLayoutsThanTheTableHolds, ChangeNoResultAndStillHitTheCache) {
  const Tensor one = ones({1});
  for (int64_t size = 0; size <= internal::InternedLayout::kCapacity; ++size) {
    EXPECT_EQ(one.expand({size}).numel(), size);
  }
  const Tensor w = ones({13, 11}, {.requires_grad = true});
  optim::SGD optimizer({w}, {.lr = 0.25});
  auto step = compile([&] {
    optimizer.zero_grad();
    w.transpose(0, 1).square().sum().backward();
    optimizer.step();
  });
  step();
  step();
  EXPECT_TRUE(same(w, full({13, 11}, 0.25)));
  EXPECT_EQ(step.stats().compilations, 1);
  EXPECT_GT(step.stats().spliced_ops, 0);
}

}  // namespace
}  // namespace tandem::test
