// What the op table cannot say about sorts and scans: their extreme values and
// their long lines.
#include <cmath>

#include "tests/ops/expect.h"
#include "tests/ops/literals.h"

namespace tandem::test {
namespace {

TEST(Sorting, PutsNaNsLastAndKeepsTies) {
  const Tensor x = reals({NAN, 0, -INFINITY, -0.0, NAN, INFINITY});
  EXPECT_TRUE(holds(x.argsort(), {2, 1, 3, 5, 0, 4}));
  EXPECT_TRUE(holds(x.argsort(0, {.descending = true}), {0, 4, 5, 1, 3, 2}));
  EXPECT_TRUE(holds(x.topk(3).values, {NAN, NAN, INFINITY}));
  EXPECT_TRUE(holds(x.topk(2, 0, {.largest = false}).indices, {2, 1}));
  // A double could not tell these apart.
  EXPECT_TRUE(holds(whole({kLowest + 1, kLowest}).argsort(), {1, 0}));
}

// Anything quadratic would not end.
TEST(Sorting, TakesLongLinesInAnyOrder) {
  constexpr int64_t kCount = 300'000;
  manual_seed(0);
  const Tensor rising = arange(kCount), shuffled = randperm(kCount);
  for (const Tensor& x : {rising, rising.flip(0), shuffled}) {
    EXPECT_TRUE((x.sort().values == rising).all().item<bool>());
    EXPECT_TRUE(holds(x.topk(2).values, {kCount - 1, kCount - 2}));
  }
  EXPECT_TRUE((zeros({kCount}).argsort() == rising).all().item<bool>());
}

TEST(Scans, KeepTheirPrecisionAlongLongLines) {
  const Tensor x = full({1 << 20}, 0.1, {.requires_grad = true});
  const Tensor sums = x.cumsum(0);
  EXPECT_TRUE(holds(sums[-1], {0.1 * (1 << 20)}, 1e-7));
  EXPECT_TRUE(holds(grad({sums.sum()}, {x})[0][0], {1 << 20}));
  EXPECT_TRUE(
      holds(grad({(x / x.detach()).prod()}, {x})[0].amin(), {10}, 1e-7));
}

TEST(Scans, CarryWhatIsNotFinite) {
  EXPECT_TRUE(holds(reals({1, INFINITY, -INFINITY, 1}).cumsum(0),
                    {1, INFINITY, NAN, NAN}));
  EXPECT_TRUE(holds(reals({INFINITY, -2, 0, 1}).cumprod(0),
                    {INFINITY, -INFINITY, NAN, NAN}));
  EXPECT_EQ(whole({kLowest + 1, -1}).cumsum(0)[1].item<int64_t>(), kLowest);
}

}  // namespace
}  // namespace tandem::test
