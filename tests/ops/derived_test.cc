// The free functions that build on Tensor's methods: their special points,
// types and errors. The values are PyTorch's.
#include <cmath>
#include <numbers>

#include "tests/ops/expect.h"

namespace tandem::test {
namespace {

using std::numbers::pi;

Tensor longs(const std::vector<int64_t>& values) { return tensor(values); }
Tensor bytes(const std::vector<int8_t>& values) { return tensor(values); }
Tensor grid() { return arange(6.0).view({2, 3}); }

TEST(Elementwise, IsExactAtPowers) {
  for (const DType dtype : {DType::kFloat32, DType::kFloat64}) {
    EXPECT_TRUE(
        holds(log10(longs({1, 10, 1000, 1000000000}).to(dtype)), {0, 1, 3, 9}));
    EXPECT_TRUE(holds(exp2(longs({-2, 0, 20}).to(dtype)), {0.25, 1, 1 << 20}));
  }
}

TEST(Elementwise, KeepsItsPrecisionAtTheExtremes) {
  EXPECT_TRUE(holds(sinh(tensor({1e-20})), {1e-20}, 1e-6));
  EXPECT_TRUE(holds(cosh(tensor({89.0})), {std::cosh(89.0)}, 1e-5));
  EXPECT_TRUE(holds(asinh(tensor({-1e30})), {std::asinh(-1e30)}, 1e-6));
  EXPECT_TRUE(holds(acosh(tensor({1.0, -1e10})), {0, NAN}));
  EXPECT_TRUE(holds(erfc(tensor({8.0})), {std::erfc(8.0)}, 1e-6));
  EXPECT_TRUE(holds(hypot(tensor({3e30}), tensor({4e30})), {5e30}, 1e-6));
  EXPECT_TRUE(holds(asin(tensor({-1, 2})), {-pi / 2, NAN}, 1e-6));
  EXPECT_TRUE(holds(acos(tensor({-1, 1})), {pi, 0}, 1e-6));
  EXPECT_TRUE(holds(atan(tensor({INFINITY})), {pi / 2}, 1e-6));
  EXPECT_TRUE(
      holds(logaddexp(tensor({-INFINITY}), tensor({-INFINITY})), {-INFINITY}));
  EXPECT_TRUE(holds(xlogy(0, tensor({0.0, NAN})), {0, NAN}));
  EXPECT_TRUE(
      holds(logit(tensor({0, 1}), {0.25}), {-std::log(3), std::log(3)}, 1e-6));
  EXPECT_TRUE(holds(copysign(tensor({2, 2}), tensor({-0.0, 0.0})), {-2, 2}));
}

TEST(Elementwise, DividesIntegers) {
  const Tensor a = bytes({-128, -7, 7}), b = bytes({3, 2, -2});
  EXPECT_TRUE(holds(fmod(a, b), {-2, -1, 1}));
  EXPECT_TRUE(holds(div(a, b, {RoundingMode::kTrunc}), {-42, -3, -3}));
  EXPECT_TRUE(holds(div(a, b, {RoundingMode::kFloor}), {-43, -4, -4}));
  EXPECT_TRUE(fails_with("the divisor is zero", [&] { fmod(a, 0); }));
}

TEST(Elementwise, ShiftsAndCombinesBits) {
  const Tensor a = bytes({-128, -3, 127});
  EXPECT_TRUE(holds(bitwise_or(a, 65), {-63, -3, 127}));
  EXPECT_TRUE(holds(bitwise_left_shift(a, 1), {0, -6, -2}));
  EXPECT_TRUE(holds(bitwise_right_shift(a, 6), {-2, -1, 1}));
  EXPECT_TRUE(holds(bitwise_right_shift(a, 9), {-1, -1, 0}));
  EXPECT_TRUE(fails_with("bitwise_and: not defined for floating-point",
                         [&] { bitwise_and(a, 1.0); }));
}

TEST(Elementwise, Compares) {
  const Tensor a = tensor({1.0, INFINITY, NAN, 1.0});
  const Tensor b = tensor({1.000001, INFINITY, NAN, INFINITY});
  EXPECT_TRUE(holds(isclose(a, b), {1, 1, 0, 0}));
  EXPECT_TRUE(holds(isclose(a, b, {.equal_nan = true}), {1, 1, 1, 0}));
  EXPECT_TRUE(allclose(grid(), grid() + 1e-9));
  EXPECT_FALSE(equal(ones({1}), ones({1, 1})));
  EXPECT_TRUE(holds(clamp(tensor({0, 2, 4}), tensor(1.0), tensor({5, 5, 3})),
                    {1, 2, 3}));
}

TEST(Products, GiveTheirValues) {
  EXPECT_TRUE(holds(dot(arange(3), arange(3)), {5}));
  EXPECT_TRUE(holds(inner(grid(), grid()), {5, 14, 14, 50}));
  EXPECT_TRUE(holds(addmv(full({2}, NAN), grid(), ones({3}), {0, 2}), {6, 24}));
  EXPECT_TRUE(holds(cross(tensor({1, 2, 3}), tensor({4, 5, 7})), {-1, 5, -3}));
  EXPECT_TRUE(holds(trace(grid()), {4}));
  EXPECT_TRUE(fails_with("addmm: cannot add float32 [3]",
                         [] { addmm(ones({3}), grid(), grid().t()); }));
}

TEST(Arranging, MovesJoinsAndSplits) {
  EXPECT_EQ(movedim(ones({2, 3, 4}), 0, -1).shape(), (Shape{3, 4, 2}));
  EXPECT_EQ(tile(grid(), {2}).shape(), (Shape{2, 6}));
  EXPECT_EQ(dstack({ones({3}), ones({3})}).shape(), (Shape{1, 3, 2}));
  EXPECT_TRUE(
      holds(column_stack({tensor({8, 9}), grid()}), {8, 0, 1, 2, 9, 3, 4, 5}));
  EXPECT_TRUE(holds(tensor_split(arange(7), 3)[1], {3, 4}));
  EXPECT_TRUE(holds(tensor_split(arange(7), {3})[1], {3, 4, 5, 6}));
}

TEST(Arranging, SeesMemoryAsAnotherType) {
  const Tensor x = tensor({1, -2}), bits = view_as_dtype(x, DType::kInt16);
  EXPECT_TRUE(holds(bits, {0, 0x3f80, 0, -0x4000}));
  bits[1].fill_(0x4040);
  EXPECT_TRUE(holds(x, {3, -2}));
  EXPECT_TRUE(fails_with("only a contiguous tensor",
                         [] { view_as_dtype(grid().t(), DType::kInt32); }));
}

TEST(Statistics, TreatNaNAsPyTorchDoes) {
  const Tensor x = tensor({2.0, NAN, 1.0, NAN, 6.0});
  EXPECT_TRUE(holds(nanmean(x), {3}));
  EXPECT_TRUE(holds(median(x, 0).indices, {1}));
  EXPECT_TRUE(holds(quantile(x, 0.1), {NAN}));
  EXPECT_TRUE(holds(kthvalue(x, 3).values, {6}));
  EXPECT_TRUE(holds(cummin(x, 0).indices, {0, 1, 1, 3, 3}));
}

TEST(Statistics, MedianSharesItsGradientAmongTies) {
  const Tensor x = tensor({2, 1, 2, 5}).requires_grad_();
  median(x).backward();
  EXPECT_TRUE(holds(x.grad(), {0.5, 0, 0.5, 0}));
}

TEST(Searching, FindsAndCounts) {
  const Tensor x = longs({3, 1, 3, 3, 0});
  const auto [values, inverse, counts] = unique(x);
  EXPECT_TRUE(holds(values, {0, 1, 3}));
  EXPECT_TRUE(holds(inverse, {2, 1, 2, 2, 0}));
  EXPECT_TRUE(holds(counts, {1, 1, 3}));
  EXPECT_TRUE(holds(unique_consecutive(x).counts, {1, 1, 2, 1}));
  EXPECT_TRUE(holds(bincount(x, {.minlength = 5}), {1, 1, 0, 3, 0}));
  EXPECT_TRUE(holds(histc(x * 1.0, {3}), {1, 1, 3}));
  EXPECT_TRUE(holds(searchsorted(values, x, {.right = true}), {3, 2, 3, 3, 1}));
  EXPECT_TRUE(holds(isin(x, arange(20) * 3), {1, 0, 1, 1, 1}));
  EXPECT_TRUE(
      fails_with("bincount: a value is negative", [&] { bincount(-x); }));
}

TEST(Indexed, ReadsAndWrites) {
  const Tensor twice = longs({-1, -1});
  EXPECT_TRUE(holds(take(grid().t(), longs({1, -1})), {3, 5}));
  EXPECT_TRUE(holds(index_fill(grid(), 1, twice, 9), {0, 1, 9, 3, 4, 9}));
  EXPECT_TRUE(holds(index_copy(grid(), 0, longs({0}), ones({1, 3})),
                    {1, 1, 1, 3, 4, 5}));
  EXPECT_TRUE(holds(index_put(grid(), {twice}, tensor(1.0), {true}),
                    {0, 1, 2, 5, 6, 7}));
  EXPECT_TRUE(holds(masked_scatter(grid(), grid() > 3, tensor({7, 8, 9})),
                    {0, 1, 2, 3, 7, 8}));
  EXPECT_TRUE(fails_with("selects more elements than the source has", [] {
    masked_scatter(grid(), grid() > 3, ones({1}));
  }));
}

TEST(Fills, GiveTheirPatterns) {
  EXPECT_TRUE(holds(logspace(0, 2, 3), {1, 10, 100}));
  EXPECT_TRUE(holds(triu_indices(2, 3, 1), {0, 0, 1, 1, 2, 2}));
  EXPECT_TRUE(holds(fill_diagonal_(zeros({4, 2}), 1, {.wrap = true}),
                    {1, 0, 0, 1, 0, 0, 1, 0}));
}

TEST(Fills, DrawFromTheirDistributions) {
  const auto [least, most] = aminmax(random_(zeros({5000}, {DType::kInt8})));
  EXPECT_TRUE(holds(least, {0}));
  EXPECT_TRUE(holds(most, {127}));
  const auto [spread, mean] = std_mean(exponential_(zeros({100'000}), 4));
  EXPECT_NEAR(mean.item<double>(), 0.25, 0.005);
  EXPECT_NEAR(spread.item<double>(), 0.25, 0.005);
}

TEST(Fills, DrawANormalForEachElement) {
  const Tensor drawn = normal(tensor({5, -5}), full({20000, 1}, 2.0));
  EXPECT_TRUE(holds(drawn.mean(0).round(), {5, -5}));
  EXPECT_NEAR(drawn.std(0).mean().item<double>(), 2, 0.05);
  EXPECT_THROW(normal(0, tensor({-1})), DataError);
}

TEST(Elementwise, RoundsToDecimals) {
  EXPECT_TRUE(holds(round(tensor({1.26, 149.0}), {1}), {1.3, 149}, 1e-6));
  EXPECT_TRUE(holds(round(tensor({1.26, 149.0}), {-2}), {0, 100}));
}

TEST(Arranging, SqueezesSeveralDimensions) {
  EXPECT_EQ(squeeze_dims(ones({1, 2, 1, 1}), {0, 1, -1}).shape(),
            Shape({2, 1}));
}

TEST(DerivedOps, BreakNoGraph) {
  const auto step = compile([](const Tensor& x) {
    const Tensor places = bucketize(x, tensor({1.5, 3.5}));
    return histc(x, {2}).sum() + quantile(x, 0.5) + median(x) +
           masked_scatter(x, x > 3, x).sum() + tril_indices(2, 2).sum() +
           scatter_reduce(x, 0, places, x, ScatterReduction::kAmax).sum() +
           index_fill(x, 0, places, 1).sum();
  });
  for (int call = 0; call < 3; ++call) {
    EXPECT_TRUE(holds(step(arange(6.0)), {6 + 2.5 + 2 + 7 + 3 + 21 + 15}));
  }
  EXPECT_EQ(step.stats().graph_breaks, 0);
}

}  // namespace
}  // namespace tandem::test
