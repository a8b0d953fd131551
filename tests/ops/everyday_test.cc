// What the op table cannot say about sorts, scans, rounding, sampling and the
// like: their extremes, their sizes and their messages.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "tests/ops/expect.h"

namespace tandem::test {
namespace {

using Int64s = std::vector<int64_t>;
constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();

Tensor reals(const std::vector<double>& values) {
  return tensor(values, {std::ssize(values)});
}
Tensor whole(const Int64s& values) {
  return tensor(values, {std::ssize(values)});
}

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

TEST(Division, RoundsDownAndNeverTraps) {
  const Tensor a = whole({7, -7, 7, -7, kLowest}),
               b = whole({2, 2, -2, -2, -1});
  EXPECT_EQ(a.floor_divide(b).to_vector<int64_t>(),
            (Int64s{3, -4, -4, 3, kLowest}));
  EXPECT_TRUE(holds(a % b, {1, 1, -1, -1, 0}));
  EXPECT_TRUE(
      holds(reals({1, -1, 0}).floor_divide(0), {INFINITY, -INFINITY, NAN}));
  EXPECT_TRUE(holds(reals({1, -1, INFINITY}) % INFINITY, {1, INFINITY, NAN}));
  EXPECT_TRUE(holds(reals({1}).floor_divide(0.1), {9}));
}

TEST(Pointwise, TheEndsOfTheDomains) {
  EXPECT_TRUE(holds(reals({-1, 1, 2}).atanh(), {-INFINITY, INFINITY, NAN}));
  EXPECT_TRUE(holds(reals({-1, 0, 1, 1.5, NAN}).erfinv(),
                    {-INFINITY, 0, INFINITY, NAN, NAN}));
  EXPECT_TRUE(
      holds(reals({1e-30}).erfinv() * 1e30, {0.886226925452758}, 1e-14));
  EXPECT_TRUE(holds(reals({1 - 0x1p-24}).erfinv(), {3.832506856900711}, 1e-9));
  EXPECT_TRUE(holds(reals({1e-30}).expm1() * 1e30, {1}, 1e-15));
  EXPECT_TRUE(holds(reals({-2.5, -0.5, 0.5, 1.5, 1e300}).round(),
                    {-2, 0, 0, 2, 1e300}));
  EXPECT_TRUE(holds(tensor({NAN, -INFINITY}, {2}).nan_to_num(),
                    {0, std::numeric_limits<float>::lowest()}));
  const Tensor origin = reals({0}).requires_grad_();
  EXPECT_TRUE(holds(grad({atan2(origin, origin)}, {origin})[0], {0}));
}

TEST(Inverse, PivotsAndKeepsItsPrecision) {
  EXPECT_TRUE(
      holds(reals({0, 2, 4, 0}).view({2, 2}).inverse(), {0, 0.25, 0.5, 0}));
  EXPECT_TRUE(holds(reals({1e-20, 1, 1, 1}).view({2, 2}).inverse(),
                    {-1, 1, 1, 0}, 1e-15));
  EXPECT_EQ(zeros({2, 0, 0}).inverse().shape(), Shape({2, 0, 0}));
  manual_seed(0);
  const Tensor x = randn({2, 3, 12, 12}, {DType::kFloat64});
  EXPECT_LT((matmul(x, x.inverse()) - eye(12)).abs().max().item<double>(),
            1e-11);
}

TEST(Selection, NonzeroAndMaskedSelect) {
  const Tensor x = reals({0, 2, NAN, 0, 0, 3}).view({3, 2}).t();
  EXPECT_TRUE(holds(x.nonzero(), {0, 1, 1, 0, 1, 2}));
  EXPECT_EQ(zeros({2, 0, 3}).nonzero().shape(), Shape({0, 3}));
  EXPECT_EQ(tensor(5).nonzero().shape(), Shape({1, 0}));
  EXPECT_TRUE(holds(x.masked_select(reals({1, 0, 1}) > 0), {0, 0, 2, 3}));
}

TEST(Writes, ReachTheTensorOrThrow) {
  const Tensor x = zeros({2, 3});
  x.diagonal({1}).fill_(1);
  x.view({6})[0].fill_(2);
  x[1].scatter_(0, whole({0, 0}), tensor({3, 4}, {2}));
  EXPECT_TRUE(holds(x, {2, 1, 0, 4, 0, 1}));
  x.scatter_(1, whole({2, 1, 0}).view({1, 3}), x);
  EXPECT_TRUE(holds(x[0], {0, 1, 2}));
  EXPECT_TRUE(fails_with("had to copy", [&] { x.unfold(1, 2, 1)[0].add_(1); }));
  x.t().view({6}).zero_();
  x.t().view({6}).scatter_(0, whole({1}), 5);
  x.t().view({6}).index_put_({whole({2})}, 6);
  EXPECT_TRUE(holds(x, {0, 6, 0, 5, 0, 0}));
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

// Bounds are five standard errors wide.
TEST(Sampling, FollowsItsDistributions) {
  constexpr int64_t kCount = 40'000;
  const double error = 5 / std::sqrt(kCount);
  manual_seed(0);
  const Tensor chances = reals({0, 0.2, 1}).expand({kCount, 3});
  EXPECT_TRUE(holds(bernoulli(chances).sum(0)[whole({0, 2})], {0, kCount}));
  EXPECT_NEAR(bernoulli(chances).mean(0)[1].item<double>(), 0.2, 0.4 * error);
  EXPECT_NEAR(empty({kCount}).bernoulli_(0.8).mean().item<double>(), 0.8,
              0.4 * error);
  const Tensor logs = empty({kCount}).log_normal_(-1, 0.5).log();
  EXPECT_NEAR(logs.mean().item<double>(), -1, 0.5 * error);
  EXPECT_NEAR(logs.std().item<double>(), 0.5, 0.36 * error);
  EXPECT_TRUE(
      holds(stack({randint(3, {999}).min(), randint(3, {999}).max()}), {0, 2}));

  // Class 3 and then class 0 has a chance of 5/8 times 1/3.
  const Tensor drawn = multinomial(reals({1, 0, 2, 5}).expand({kCount, 4}), 3);
  EXPECT_TRUE((drawn.sort().values == whole({0, 2, 3})).all().item<bool>());
  const Tensor hits = (drawn.select(1, 0) == 3) & (drawn.select(1, 1) == 0);
  EXPECT_NEAR(hits.sum().item<double>() / kCount, 5. / 24, 0.41 * error);
}

TEST(FreeFunctions, TakeTheMethodsArguments) {
  const Tensor x = reals({3, 1, 2, 4}).view({2, 2});
  EXPECT_TRUE(holds(sum(square(x), 1, true), {10, 20}));
  EXPECT_TRUE(holds(max(x, 0).indices, {0, 1}));
  EXPECT_TRUE(holds(min(x, t(x)), {3, 1, 1, 4}));
  EXPECT_TRUE(holds(clip(x, {}, 2), {2, 1, 2, 2}));
  EXPECT_TRUE(holds(topk(flatten(x), 1).values, {4}));
  EXPECT_TRUE(holds(split(x, {1, 1}, 1)[1], {1, 4}));
  const InferenceModeGuard inference;
  EXPECT_FALSE(exp(x.detach().requires_grad_()).requires_grad());
}

TEST(Errors, OfTheEverydayOps) {
  const Tensor x = ones({2, 3}), places = whole({0, 3});
  const std::pair<const char*, std::function<void()>> mistakes[] = {
      {"topk: k is 4", [&] { x.topk(4); }},
      {"sort: dimension 2 is out of range", [&] { x.sort(2); }},
      {"cumsum: dimension -3 is out of range", [&] { x.cumsum(-3); }},
      {"view: shape [4] does not fit the 6 elements", [&] { x.view({4}); }},
      {"t: takes at most two dimensions", [&] { x.unsqueeze(0).t(); }},
      {"diagonal: dimensions 1 and -1", [&] { x.diagonal({0, 1, -1}); }},
      {"roll: needs a shift for each dimension", [&] { x.roll({1, 2}, 0); }},
      {"unfold: windows of 4", [&] { x.unfold(1, 4, 1); }},
      {"repeat_interleave: repeats must be", [&] { x.repeat_interleave(-1); }},
      {"repeat_interleave: repeats [2] do not fit",
       [&] { x.repeat_interleave(places, 1); }},
      {"scatter: index 3 at position 1",
       [&] { x.scatter(1, places.view({2, 1}), 1); }},
      {"scatter: index [2] must have the dimensions of [2, 3]",
       [&] { x.scatter(1, places, x); }},
      {"uint8 cannot hold 300",
       [&] { x[0].to(DType::kUInt8).scatter(0, whole({0}), 300); }},
      {"index_add: index 3 at position 1", [&] { x.index_add(0, places, x); }},
      {"index_add: needs a vector of indices and a float32 source [2, 2]",
       [&] { x.index_add(1, places, x); }},
      {"the divisor is zero", [&] { places % 0; }},
      {"the divisor is zero at position 0",
       [&] { places.floor_divide(places); }},
      {"operator~: needs a bool or integer tensor", [&] { ~x; }},
      {"arange: steps of 0 do not lead from 1 to 2", [] { arange(1, 2, 0); }},
      {"arange: steps of -1 do not lead", [] { arange(1, 2, -1); }},
      {"linspace", [] { linspace(0, 1, -1); }},
      {"meshgrid: expected vectors", [&] { meshgrid({x}); }},
      {"inverse: expected square matrices", [&] { x.inverse(); }},
      {"singular matrix at position 1",
       [] { stack({eye(2), ones({2, 2})}).inverse(); }},
      {"cdist: expected", [&] { cdist(x, x.t()); }},
      {"bernoulli: probability 1.5", [&] { x.clone().bernoulli_(1.5); }},
      {"is for 2 operands, but there are 1", [&] { einsum("ij,jk", {x}); }},
      {"has \"i\" for an operand of shape [2, 3]", [&] { einsum("i", {x}); }},
      {"has size 3 and size 2", [&] { einsum("ij,jk", {x, x}); }},
      {"has size 2 and size 3", [&] { einsum("ii", {x}); }},
      {"has 'k' in its output", [&] { einsum("ij->k", {x}); }},
      {"may have only letters", [&] { einsum("i1", {x}); }},
      {"may have only letters", [&] { einsum("ij->i->j", {x}); }},
  };
  for (const auto& [message, mistake] : mistakes) {
    EXPECT_TRUE(fails_with(message, mistake));
    EXPECT_TRUE(fails_with(message, [&] { compile(mistake)(); }));
  }
}

}  // namespace
}  // namespace tandem::test
