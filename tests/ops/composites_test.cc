// Edges and errors of indexing, sampling and other composite ops.
#include <cmath>
#include <functional>

#include "tests/ops/expect.h"

namespace tandem::nn {
namespace {

using test::fails_with;
using test::holds;

TEST(Multinomial, DrawsInProportion) {
  manual_seed(0);
  const Tensor draws =
      multinomial(tensor({1, 0, 3}, {3}), 10'000, {.replacement = true});
  EXPECT_TRUE(holds(one_hot(draws, 3).sum(0) / 1e4, {0.25, 0, 0.75}, 0.02));
  EXPECT_TRUE(
      fails_with("multinomial: the share", [] { multinomial(zeros({2}), 1); }));
}

TEST(BinaryCrossEntropy, ClampsItsLogarithmAndChecksItsRange) {
  const Tensor p = tensor({0, 1}, {2}, {.requires_grad = true});
  const Tensor losses =
      binary_cross_entropy(p, ones({2}), {.reduction = Reduction::kNone});
  EXPECT_TRUE(holds(losses, {100, 0}));
  losses.sum().backward();
  EXPECT_TRUE(holds(p.grad(), {-1e12, 0}, 1e-6));
  const auto beyond = [&] { return binary_cross_entropy(p * 1.5, ones({2})); };
  EXPECT_TRUE(fails_with("input 1.5 at position 1 is out of range", beyond));
  EXPECT_TRUE(
      fails_with("input 1.5 at position 1", [&] { compile(beyond)(); }));
  EXPECT_TRUE(fails_with("target nan",
                         [&] { binary_cross_entropy(p, full({2}, NAN)); }));
  EXPECT_TRUE(
      fails_with("must equal", [&] { binary_cross_entropy(p, ones({2, 1})); }));
}

TEST(Indexing, MasksAreReadAndIndicesChecked) {
  const Tensor x =
      arange(6, {DType::kFloat32}).reshape({2, 3}).requires_grad_();
  auto large = compile([&] { return x[x > 2.5]; });
  large().sum().backward();
  EXPECT_TRUE(holds(x.grad(), {0, 0, 0, 1, 1, 1}));
  EXPECT_EQ(large.stats().graph_breaks, 1);
  EXPECT_TRUE(holds(x.index({Slice(), arange(3) != 1}), {0, 2, 3, 5}));
  EXPECT_TRUE(fails_with("expected -3 to 2",
                         [&] { x.index({arange(1), full({}, 3)}); }));
  EXPECT_TRUE(
      fails_with("3 indices are too many", [&] { x.index({0, 0, 0}); }));
  EXPECT_TRUE(fails_with("a mask of shape [3]", [&] { x[arange(3) > 0]; }));
}

// The gradients are PyTorch's.
TEST(Indexing, WritesGoThroughIndexPut) {
  const Tensor start = zeros({2, 3}, {.requires_grad = true});
  const Tensor values = tensor({5, 6}, {2}, {.requires_grad = true});
  const Tensor x = start.clone();
  x.index_put_({Slice(), tensor(std::vector{2, 0}, {2})}, values);
  x.index_put_({0, Slice(1)}, 9);
  EXPECT_TRUE(holds(x, {6, 9, 9, 6, 0, 5}));
  x.sum().backward();
  EXPECT_TRUE(holds(cat({start.grad().flatten(), values.grad()}),
                    {0, 0, 0, 0, 1, 0, 1, 2}));

  EXPECT_TRUE(fails_with("would change a copy", [&] { x[x > 6] += 1; }));
  const Tensor picked = x[x > 6];
  picked += 1;
  x.index_put_({x > 6}, picked);
  x[1] += 1;
  EXPECT_TRUE(holds(x, {6, 10, 10, 7, 1, 6}));
}

static_assert(!std::is_convertible_v<bool, Dims> &&
              !std::is_convertible_v<double, Dims>);

TEST(Composites, NameWhatDoesNotFit) {
  const Tensor x = ones({1, 2, 3, 3});
  const auto expect = [](const char* message, const std::function<void()>& op) {
    EXPECT_TRUE(fails_with(message, op));
  };
  expect("pad: this mode can add at most 2", [&] { ReflectionPad2d(3)(x); });
  expect("pad: the amounts -4 and 0", [&] { pad(x, {-4, 0}); });
  expect("either size or scale_factor", [&] { interpolate(x, {}); });
  expect("cannot get the size 0",
         [&] { interpolate(x, {.scale_factor = 0.1}); });
  expect("multiple of 2 squared", [&] { pixel_shuffle(x, 2); });
  expect("avg_pool2d: kernel", [&] { avg_pool2d(x, 4); });
  expect("end in the shape [2]", [&] { LayerNorm(2)(x); });
  expect("multiple of 3", [&] { group_norm(x, 3); });
  expect("the sizes add up to 2", [&] { x.split({1, 1}, 2); });
  expect("stack: tensor 1 has shape [2, 3, 3]", [&] { stack({x, x[0]}); });
  expect("clamp: uint8 cannot hold 256",
         [&] { x.to(DType::kUInt8).clamp(0, 256); });
  expect("int64 cannot hold -inf",
         [&] { x.to(DType::kInt64).masked_fill(x > 0, -INFINITY); });
  EXPECT_TRUE(holds(zeros({1, 0}).logsumexp(1), {-INFINITY}));
  expect("the step must be positive", [&] { x.slice(0, {}, {}, -1); });
  expect("the mask [2] does not broadcast",
         [&] { scaled_dot_product_attention(x, x, x, {ones({2})}); });
}

}  // namespace
}  // namespace tandem::nn
