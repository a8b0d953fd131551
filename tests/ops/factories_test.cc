// The values and types that the factories give, which are PyTorch's.
#include <cstdint>
#include <vector>

#include "tests/ops/expect.h"
#include "tests/ops/literals.h"

namespace tandem::test {
namespace {

using enum DType;

TEST(Arange, ARealEndGivesRealsBelowIt) {
  EXPECT_TRUE(holds(arange(2.5), {0, 1, 2}));
  EXPECT_EQ(arange(3.0F).dtype(), kFloat32);
  EXPECT_EQ(arange(size_t{3}).dtype(), kInt64);
  EXPECT_TRUE(holds(arange(3.1, {kInt64}), {0, 1, 2, 3}));
  EXPECT_TRUE(fails_with("do not lead from 0 to -0.5", [] { arange(-0.5); }));
}

TEST(Arange, AnIntegerTypeTruncatesTheStartAndTheStep) {
  EXPECT_TRUE(holds(arange(-0.9, 2.1, 2.0, {kInt64}), {0, 2}));
  EXPECT_TRUE(holds(arange(0.5, 5, 1.5, {kInt32}), {0, 1, 2}));
}

TEST(Linspace, AnIntegerTypeTruncatesTheEnds) {
  EXPECT_TRUE(holds(linspace(4.3, -3, 6, {kInt64}), {4, 2, 1, 0, -1, -3}));
  EXPECT_TRUE(holds(linspace(-2.7, 3.9, 7, {kInt64}), {-2, -1, 0, 0, 1, 2, 3}));
}

TEST(HannWindow, NeedsARealType) {
  EXPECT_TRUE(fails_with("hann_window: needs a floating-point type, not int64",
                         [] { hann_window(4, {.dtype = kInt64}); }));
}

TEST(Braces, IntegersAreNeverRoundedInSilence) {
  constexpr int64_t kOdd = (int64_t{1} << 60) + 1;
  EXPECT_TRUE(fails_with("float32, which cannot hold 1700000001",
                         [] { tensor({1700000001, 1700000060}); }));
  EXPECT_TRUE(fails_with("cannot hold", [] { tensor({1, kOdd}, {2, 1}); }));
  EXPECT_TRUE(fails_with("cannot hold", [] { tensor({INT64_MAX}); }));
  EXPECT_EQ(tensor({1, kOdd}, {2}, {kInt64}).to_vector<int64_t>(),
            (std::vector<int64_t>{1, kOdd}));
  EXPECT_TRUE(holds(tensor({-3, 1 << 30}), {-3, 1 << 30}));
  EXPECT_EQ(tensor({1, 2}).dtype(), kFloat32);
}

TEST(Braces, AListWithARealIsRounded) {
  EXPECT_TRUE(holds(tensor({16777217, 0.5}), {16777216, 0.5}));
  EXPECT_TRUE(holds(tensor({16777217.0}), {16777216}));
  EXPECT_EQ(tensor({0.5, 1.5}).dtype(), kFloat32);
}

TEST(Multinomial, DrawsClassesWithoutWeightLast) {
  const Tensor drawn = multinomial(tensor({0, 1, 0, 2}), 4);
  EXPECT_TRUE(holds(drawn.view({2, 2}).sort().values, {1, 3, 0, 2}));
}

TEST(Factories, EndWherePyTorchsDo) {
  EXPECT_EQ(arange(0, 1, 0.1).numel(), 10);
  EXPECT_EQ(arange(3, 3).numel(), 0);
  EXPECT_EQ(arange(5, {}).numel(), 5);
  EXPECT_EQ(arange(kLowest, kLowest + 3, 2).to_vector<int64_t>(),
            (Int64s{kLowest, kLowest + 2}));
  EXPECT_TRUE(holds(linspace(0.1, 0.7, 7, {DType::kFloat64})[-1], {0.7}));
  EXPECT_TRUE(holds(linspace(3, 9, 1), {3}));
  EXPECT_EQ(linspace(3, 9, 0).numel(), 0);
  EXPECT_EQ(tensor(true).dtype(), DType::kBool);
  EXPECT_EQ(tensor({0, 2}, {2}).dtype(), DType::kFloat32);
  EXPECT_TRUE(holds(empty({2}) + ones({1}).new_empty({2}), {0, 0}));
  EXPECT_TRUE(eye(2, {.requires_grad = true}).is_leaf());
}

}  // namespace
}  // namespace tandem::test
