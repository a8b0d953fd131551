// Ops that are made of others keep their intermediates in float32.
#include <cmath>
#include <utility>

#include "tests/ops/expect.h"

namespace tandem::test {
namespace {

using enum DType;

// The result and its gradients. With a bias that learns, it is the composite.
Tensors attend(const Tensors& given, DType dtype, bool learns,
               bool create_graph) {
  Tensors x;
  for (const Tensor& operand : given) {
    x.push_back(operand.to(dtype).detach().requires_grad_());
  }
  const Tensor bias =
      zeros({x[0].size(2), x[1].size(2)}, {dtype}).requires_grad_(learns);
  const Tensor y =
      nn::scaled_dot_product_attention(x[0], x[1], x[2], {.attn_mask = bias});
  Tensors all = grad({y.sum()}, x, {.create_graph = create_graph});
  all.push_back(y);
  return all;
}

TEST(HalfGradients, KeepTheirConstantsAndSquaresInFloat32) {
  const auto slope = [](DType dtype, double at, Tensor (*f)(const Tensor&)) {
    const Tensor x = full({1}, at, {.dtype = dtype, .requires_grad = true});
    return grad({f(x)}, {x})[0].item<double>();
  };
  // 0.999^100 ln 0.999, where bfloat16 would round the base to 1.
  EXPECT_NEAR(
      slope(kBFloat16, 100, [](const Tensor& x) { return pow(0.999, x); }),
      -0.000905, 1e-5);
  // 300 / (2 * 300^2), where float16 would overflow.
  EXPECT_NEAR(slope(kFloat16, 300,
                    [](const Tensor& x) { return atan2(x, x.detach()); }),
              1.0 / 600, 2e-6);
}

TEST(HalfAttention, ScoresDoNotOverflow) {
  const Tensor big = full({1, 1, 2, 64}, 40.0);
  for (const bool learns : {false, true}) {
    const Tensors all = attend({big, big, big}, kFloat16, learns, true);
    EXPECT_TRUE(holds(all[3].mean(), {40}));
    EXPECT_TRUE(holds(all[2].mean(), {1}));
  }
}

// Each path's error, relative to the largest value, is under `tolerance`.
void expect_attention_within(int64_t length, double tolerance) {
  manual_seed(0);
  Tensors x;
  for (const double scale : {4, 4, 1}) {
    x.push_back((randn({1, 2, length, 64}) * scale).to(kBFloat16));
  }
  const Tensors exact = attend(x, kFloat64, false, false);
  for (const auto& [learns, create_graph] :
       {std::pair(false, false), {false, true}, {true, false}}) {
    const Tensors all = attend(x, kBFloat16, learns, create_graph);
    for (size_t i = 0; i < all.size(); ++i) {
      EXPECT_EQ(all[i].dtype(), kBFloat16);
      EXPECT_LT(((all[i] - exact[i]).abs().max() / exact[i].abs().max())
                    .item<double>(),
                tolerance)
          << i;
    }
  }
}

TEST(HalfAttention, EveryPathRoundsOnceOnFewKeys) {
  expect_attention_within(16, 0x1p-8);
}

// The bfloat16 instructions take rounded weights, as PyTorch's kernel does.
TEST(HalfAttention, ManyKeysRoundAtMostTwice) {
  expect_attention_within(200, 0x1p-7);
}

// 70,000 is beyond float16.
TEST(HalfLosses, ClassWeightsSumInFloat32) {
  const Tensor labels = zeros({70'000}, {kInt64});
  const Tensor weight = ones({2}, {kFloat16});
  for (const DType dtype : {kFloat16, kFloat32}) {
    const Tensor scores = full({70'000, 2}, -0.5, {dtype});
    EXPECT_TRUE(holds(nn::cross_entropy(scores, labels, {.weight = weight}),
                      {std::log(2)}, 1e-3));
    EXPECT_TRUE(holds(nn::nll_loss(scores, labels, {.weight = weight}), {0.5}));
  }
}

TEST(HalfSums, AScaledOperandMayBeOutOfRange) {
  const Tensor x = full({2}, -60'000, {kFloat16});
  const Tensor y = full({2}, 256, {kFloat16});
  for (const Tensor& sum :
       {x.add(y, {.alpha = 256}), x.addcmul(y, y), x.clone().addcmul_(y, y),
        x.addcdiv(y, y, {.value = 65'536})}) {
    EXPECT_EQ(sum.dtype(), kFloat16);
    EXPECT_TRUE(holds(sum, {5536, 5536}));
  }
}

TEST(HalfGradients, AQuotientMayBeOutOfRange) {
  const Tensor b = full({1}, 0x1p-9, {kFloat16}).requires_grad_();
  (ones_like(b) / b * 0x1p-4).backward();
  EXPECT_TRUE(holds(b.grad(), {-0x1p14}));
}

TEST(HalfGradients, HardsigmoidSlopesUpToItsEdge) {
  const Tensor x = full({1}, 3 - 0x1p-6, {kBFloat16}).requires_grad_();
  nn::hardsigmoid(x).backward();
  EXPECT_TRUE(holds(x.grad(), {1.0 / 6}, 0x1p-8));
}

}  // namespace
}  // namespace tandem::test
