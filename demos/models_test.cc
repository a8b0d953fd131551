// The parts of ppo and gpt that a falling loss would not prove right.
#include <gtest/gtest.h>

#include "demos/cart_pole.h"
#include "demos/gpt_model.h"

namespace tandem::demos {
namespace {

TEST(Gpt, GivesTheSameLogitsWithACacheAsWithout) {
  manual_seed(0);
  const Gpt model(2);
  const NoGradGuard no_grad;
  for (const Tensor& parameter : model.parameters()) {
    parameter.normal_(0, 0.2);  // Large enough for attention to matter.
  }
  const Tensor bytes = randint(0, kVocabulary, {2, 9});
  Gpt::Cache cache;
  Tensors parts;
  for (const Tensor& part : bytes.split({6, 1, 1, 1}, 1)) {
    parts.push_back(model.forward(part, &cache));
  }
  EXPECT_LT((cat(parts, 1) - model(bytes)).abs().max().item<double>(), 1e-4);
}

TEST(Gpt, SamplesFromTheLikeliestAndGoesOnPastItsContext) {
  manual_seed(0);
  const Gpt model(1);
  const Tensor text = generate(model, arange(4).view({1, 4}), kContext + 9, 3);
  ASSERT_EQ(text.shape(), (Shape{1, kContext + 13}));
  const Tensor likeliest = model(text.narrow(1, 0, kContext)).topk(3).indices;
  const Tensor ranks = (likeliest == text.narrow(1, 1, kContext).unsqueeze(2))
                           .slice(1, 3)
                           .sum({0, 1});
  EXPECT_EQ(ranks.sum().item<int64_t>(), kContext - 3);
  EXPECT_GT(ranks.min().item<int64_t>(), 0);
}

TEST(CartPoles, APushFromRestFollowsNewtonsLaws) {
  CartPoles carts(2);
  carts.state_dict().at("states").zero_();
  const Tensor next = carts.step(arange(2)).next;
  // 1.1 a + 0.05 b = 10 for the forces, and a + 2/3 b = 0 for the torques.
  const Tensor right = tensor({0, 400.0 / 41, 0, -600.0 / 41}, {4}) * 0.02;
  EXPECT_LT((next - stack({-right, right})).abs().max().item<double>(), 1e-6);
}

TEST(CartPoles, AnEpisodeEndsInAFallOrAfter500Steps) {
  manual_seed(0);
  CartPoles careless(1), careful(1);
  int64_t steps = 1;
  while (!careless.step(tensor(1)).fell.item<bool>()) {
    ++steps;
  }
  EXPECT_NEAR(steps, 10, 2);
  EXPECT_EQ(careless.mean_return(), steps);
  EXPECT_LE(careless.observe().abs().max().item<double>(), 0.05);

  const Tensor gains = tensor({0.1, 0.3, 5, 1}, {4});
  for (steps = 1; steps <= 500; ++steps) {
    const auto [next, fell, ended] =
        careful.step(careful.observe().matmul(gains) > 0);
    ASSERT_FALSE(fell.item<bool>());
    ASSERT_EQ(ended.item<bool>(), steps == 500);
  }
  EXPECT_EQ(careful.mean_return(), 500);
  EXPECT_FALSE(careful.is_solved());  // That takes 100 episodes.
}

}  // namespace
}  // namespace tandem::demos
