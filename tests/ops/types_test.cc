// Type promotion, and arithmetic on integers and bools, as in PyTorch.
#include <cmath>
#include <functional>
#include <limits>

#include "tests/ops/expect.h"

namespace tandem::test {
namespace {

using enum DType;

Tensor vector_of(DType dtype) { return ones({2}, {dtype}); }
Tensor scalar_of(DType dtype) { return ones({}, {dtype}); }
Tensor of(DType dtype, std::initializer_list<double> values) {
  return tensor(values, {std::ssize(values)}, {dtype});
}

TEST(Promotion, EqualRanksTakeTheWiderType) {
  const DType ladder[] = {kBool, kUInt8, kInt32, kInt64, kFloat32, kFloat64};
  for (size_t i = 0; i < std::size(ladder); ++i) {
    for (size_t j = 0; j < std::size(ladder); ++j) {
      const DType wider = ladder[std::max(i, j)];
      EXPECT_EQ((vector_of(ladder[i]) * vector_of(ladder[j])).dtype(), wider);
      EXPECT_EQ((scalar_of(ladder[i]) + scalar_of(ladder[j])).dtype(), wider);
      EXPECT_EQ(cat({vector_of(ladder[i]), vector_of(ladder[j])}).dtype(),
                wider);
    }
  }
}

TEST(Promotion, ScalarsCountOnlyIfOfAHigherKind) {
  EXPECT_EQ((vector_of(kFloat32) + scalar_of(kFloat64)).dtype(), kFloat32);
  EXPECT_EQ((vector_of(kUInt8) + scalar_of(kInt64)).dtype(), kUInt8);
  EXPECT_EQ((vector_of(kInt64) + scalar_of(kFloat64)).dtype(), kFloat64);
  EXPECT_EQ((vector_of(kBool) + scalar_of(kInt32)).dtype(), kInt32);
  EXPECT_EQ((vector_of(kInt32) * 2).dtype(), kInt32);
  EXPECT_EQ((vector_of(kInt64) * 2.0).dtype(), kFloat32);
  EXPECT_EQ((vector_of(kBool) + 1).dtype(), kInt64);
  EXPECT_EQ((vector_of(kBool) * true).dtype(), kBool);
  EXPECT_EQ((scalar_of(kFloat32) * 2.0).dtype(), kFloat32);
  EXPECT_EQ(where(vector_of(kBool), 1, 0.5).dtype(), kFloat32);
}

TEST(Promotion, GradientsHaveTheirInputsType) {
  const Tensor narrow = of(kFloat32, {1, 2}).requires_grad_();
  const Tensor wide = of(kFloat64, {3, 4}).requires_grad_();
  (narrow * wide).sum().backward();
  EXPECT_EQ(narrow.grad().dtype(), kFloat32);
  EXPECT_EQ(wide.grad().dtype(), kFloat64);
  EXPECT_TRUE(holds(narrow.grad(), {3, 4}));
}

TEST(Promotion, InPlaceOpsKeepTheirType) {
  EXPECT_EQ(vector_of(kFloat32).add_(vector_of(kFloat64)).dtype(), kFloat32);
  EXPECT_TRUE(
      holds(vector_of(kInt32).copy_(of(kFloat32, {2.9, -2.9})), {2, -2}));
  EXPECT_TRUE(
      fails_with("mul_: cannot write a float32 result to a tensor of int64",
                 [] { vector_of(kInt64).mul_(0.5); }));
  EXPECT_TRUE(fails_with("div_", [] { vector_of(kInt64).div_(2); }));
}

TEST(Integers, BecomeFloatsWhereTheResultIsNotWhole) {
  EXPECT_TRUE(holds(of(kInt64, {7, -1, 1}) / of(kInt64, {2, 4, 0}),
                    {3.5, -0.25, INFINITY}));
  EXPECT_EQ(vector_of(kInt64).exp().dtype(), kFloat32);
  EXPECT_TRUE(holds(of(kUInt8, {4, 9}).sqrt(), {2, 3}));
  EXPECT_TRUE(holds(of(kInt32, {0, 1}) > 0.5, {0, 1}));
  EXPECT_TRUE(fails_with("mean: needs a floating-point tensor",
                         [] { vector_of(kInt64).mean(); }));
}

TEST(Integers, Wrap) {
  EXPECT_TRUE(holds(of(kUInt8, {250, 3}) + 10, {4, 13}));
  EXPECT_TRUE(holds(-of(kUInt8, {1, 0}), {255, 0}));
  EXPECT_TRUE(holds(of(kInt32, {INT32_MAX}) + 1, {INT32_MIN}));
  EXPECT_TRUE(holds(of(kInt32, {INT32_MIN, -3}).abs(), {INT32_MIN, 3}));
}

TEST(Integers, KeepAllTheirBits) {
  constexpr int64_t kOdd = (int64_t{1} << 60) + 1;
  const Tensor x = full({3}, kOdd);
  EXPECT_EQ(x.sum().item<int64_t>(), 3 * kOdd);
  EXPECT_EQ((x - arange(3)).amax().item<int64_t>(), kOdd);
  EXPECT_TRUE(holds(x + arange(3) == kOdd, {1, 0, 0}));
  EXPECT_EQ(matmul(x, arange(3)).item<int64_t>(), 3 * kOdd);
  EXPECT_EQ(full({}, 3).pow(39).item<int64_t>(), 4052555153018976267);
}

TEST(Integers, SumInInt64) {
  const Tensor sum = full({1000}, 200, {kUInt8}).sum();
  EXPECT_EQ(sum.dtype(), kInt64);
  EXPECT_TRUE(holds(sum, {200000}));
  EXPECT_TRUE(holds(of(kInt32, {-5, -3}).amax(), {-3}));
}

TEST(Integers, PoolOverTheEdge) {
  const Tensor labels = arange(9).view({1, 1, 3, 3});
  for (const DType dtype : {kUInt8, kInt32, kInt64}) {
    EXPECT_TRUE(holds(nn::max_pool2d(labels.to(dtype), 2, {.ceil_mode = true}),
                      {4, 5, 7, 8}));
  }
  for (const DType dtype : {kInt32, kInt64}) {
    EXPECT_TRUE(
        holds(nn::max_pool2d((-1 - labels).to(dtype), 2, {.ceil_mode = true}),
              {-1, -3, -7, -9}));
  }
}

TEST(Integers, AreNoMaskForAttention) {
  const Tensor x = ones({2, 4}), mask = ones({2, 2}, {kInt64});
  const auto expect_refused = [](const std::function<void()>& attend) {
    EXPECT_TRUE(
        fails_with("must be bool or floating-point, not int64", attend));
  };
  expect_refused(
      [&] { nn::scaled_dot_product_attention(x, x, x, {.attn_mask = mask}); });
  const nn::MultiheadAttention heads(4, 2);
  expect_refused([&] { heads(x, x, x, {.key_padding_mask = mask[0]}); });
  expect_refused([&] { heads(x, x, x, {.attn_mask = mask}); });
  expect_refused([&] {
    heads(x, x, x,
          {.need_weights = false, .attn_mask = mask, .is_causal = true});
  });
  expect_refused([&] {
    nn::TransformerEncoderLayer(4, 2, {.dim_feedforward = 4})
        .forward(x, {.src_mask = mask});
  });
}

TEST(Integers, AreRefusedWhereTheyWouldWrapOrDivide) {
  const Tensor x = vector_of(kUInt8);
  EXPECT_TRUE(fails_with("mse_loss: needs a floating-point tensor",
                         [&] { nn::mse_loss(x, x); }));
  EXPECT_TRUE(holds(nn::mse_loss(x, full({2}, 3.0)), {4}));
  EXPECT_TRUE(fails_with("logsigmoid: needs a floating-point tensor",
                         [&] { nn::logsigmoid(x); }));
  EXPECT_TRUE(fails_with("addcdiv: cannot divide uint8 by uint8",
                         [&] { ones({2}).addcdiv(x, x); }));
}

TEST(Bools, AddIsOrAndMulIsAnd) {
  const Tensor a = of(kBool, {0, 0, 1, 1});
  const Tensor b = of(kBool, {0, 1, 0, 1});
  EXPECT_TRUE(holds(a + b, {0, 1, 1, 1}));
  EXPECT_TRUE(holds(a * b, {0, 0, 0, 1}));
  EXPECT_TRUE(holds(a.sum(), {2}));
  EXPECT_TRUE(holds(where(of(kUInt8, {0, 2}), 5, 7), {7, 5}));
  EXPECT_EQ(a.square().dtype(), kInt64);
  EXPECT_TRUE(holds(of(kFloat32, {0, 0.1, NAN, 256}).to(kBool), {0, 1, 1, 1}));
  EXPECT_TRUE(fails_with("sub: not defined for bool", [&] { a - b; }));
  EXPECT_TRUE(fails_with("neg: not defined for bool", [&] { -a; }));
  EXPECT_TRUE(fails_with("where: the condition must be bool",
                         [] { where(ones({2}), 1, 0); }));
}

}  // namespace
}  // namespace tandem::test
