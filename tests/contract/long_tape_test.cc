// Tapes far deeper than the stack could follow by recursion.
#include "tests/contract/both_modes.h"

namespace tandem::test {
namespace {

TANDEM_IN_BOTH_MODES(LongTape);

Tensor count_up(T x, int ops) {
  Tensor y = x;
  for (int i = 0; i < ops; ++i) {
    y = y + 1;
  }
  return y;
}

TEST_P(LongTape, AMillionOpsRunBothWaysAndAreDestroyed) {
  constexpr int kOps = 1'000'000;
  constexpr int kOpsBetweenBreaks = 50'000;
  const Tensor x = leaf({2});
  const int64_t before = live_bytes();
  {
    // The product saves a value at the far end, to show when that is gone.
    const Tensor y = wrap([](T x) { return count_up((x + 1) * x, kOps); })(x);
    EXPECT_EQ(y.item<int>(), 6 + kOps);
    y.backward({.retain_graph = true});
    EXPECT_TRUE(holds(x.grad(), {5}));
    x.set_grad({});
  }
  EXPECT_EQ(live_bytes(), before);
  expected_breaks = kOps / kOpsBetweenBreaks;
}

TEST_P(LongTape, TwentyThousandOpsAreOnePlan) {
  const Tensor y = wrap(count_up)(constant({0}), 20'000);
  EXPECT_EQ(y.item<int>(), 20'000);
  EXPECT_EQ(wrap.stats().compilations, wrap.compiles() ? 1 : 0);
}

TEST_P(LongTape, AChainOfManyCallsRunsAndIsDestroyed) {
  const auto f = wrap([](T y) { return y + 1; });
  const Tensor x = leaf({0});
  Tensor y = x;
  for (int call = 0; call < 100'000; ++call) {
    y = f(y);
  }
  EXPECT_EQ(y.item<int>(), 100'000);
  EXPECT_TRUE(holds(grad({y}, {x})[0], {1}));
}

}  // namespace
}  // namespace tandem::test
