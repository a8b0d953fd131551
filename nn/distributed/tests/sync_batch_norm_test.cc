#include "nn/distributed/tests/ranks.h"

namespace tandem::distributed {
namespace {

// Rank 0 takes `first` examples of the batch, and the others share the rest.
Tensor own_part(const Tensor& batch, int64_t first) {
  const int64_t others = world->size() - 1, rest = batch.size(0) - first;
  const auto start = [&](int rank) {
    return rank == 0 ? 0 : first + rest * (rank - 1) / others;
  };
  const int rank = world->rank();
  return batch.narrow(0, start(rank), start(rank + 1) - start(rank));
}

// With a gradient penalty, so that second derivatives count too.
Tensors results_of(nn::NormBase& norm, const Tensor& batch,
                   const Tensor& weights) {
  norm.zero_grad();
  const Tensor x = batch.clone().requires_grad_();
  const Tensor y = norm(x), score = (y * weights).sin().sum();
  const Tensor slope = grad({score}, {x}, {.create_graph = true})[0];
  (score + slope.square().sum()).backward();
  return {y.detach(), x.grad()};
}

TEST(SyncBatchNorm, EqualsOneProcessOnTheWholeBatch) {
  for (bool compiled : {false, true}) {
    for (const int64_t first : {3, 1, 0}) {
      manual_seed(first);
      const nn::BatchNormOptions wide{.dtype = DType::kFloat64};
      SyncBatchNorm shared(*world, 3, wide);
      nn::BatchNorm2d alone(3, wide);
      alone.weight.detach().uniform_(0.5, 2);
      alone.bias.detach().normal_();
      shared.load_state_dict(alone.state_dict());
      auto step = compile(results_of, {.enabled = compiled});
      for (int i = 0; i < 2; ++i) {
        const Tensor batch = randn({7, 3, 2, 2}, {DType::kFloat64}) + 1000;
        const Tensor weights = randn_like(batch);
        const Tensors truth = results_of(alone, batch, weights);
        EXPECT_TRUE(
            same(step(shared, own_part(batch, first), own_part(weights, first)),
                 {own_part(truth[0], first), own_part(truth[1], first)}, 1e-9));
        for (const Tensor& gradient : gradients_of(shared.parameters())) {
          world->all_reduce(gradient);
        }
        EXPECT_TRUE(same(gradients_of(shared.parameters()),
                         gradients_of(alone.parameters()), 1e-9));
        EXPECT_TRUE(same(shared.buffers(), alone.buffers(), 1e-9));
      }
      EXPECT_EQ(step.stats().graph_breaks > 0, compiled);
    }
  }
}

// The backward pass runs the block's ops again, but cannot repeat an exchange.
TEST(SyncBatchNorm, AndOtherExchangesWorkUnderRecompute) {
  const auto block = [](const Tensor& x) {
    const Tensor total = x.detach() * 2;
    world->all_reduce(total);
    const Tensor others = world->all_gather(x).sum(0) + world->average(x);
    return (sync_batch_norm(*world, x, {}, {}, {.training = true}) *
            (total + others))
        .sin();
  };
  for (bool compiled : {false, true}) {
    manual_seed(world->rank());
    const Tensor x = randn({4, 3}, {.requires_grad = true});
    auto step = compile([&] { return grad({recompute(block, x).sum()}, {x}); },
                        {.enabled = compiled});
    const Tensors truth = grad({block(x).sum()}, {x});
    EXPECT_TRUE(same(step(), truth, 1e-5));
  }
}

TEST(SyncBatchNorm, KeepsItsPrecisionInNarrowTypes) {
  manual_seed(0);
  for (const auto& [dtype, offset, tolerance] :
       {std::tuple(DType::kFloat32, 300.0, 1e-4),
        {DType::kBFloat16, 0.0, 1e-2}}) {
    const Tensor batch = (randn({9, 4}) + offset).to(dtype);
    const Tensor y = SyncBatchNorm(*world, 4)(own_part(batch, 2));
    EXPECT_EQ(y.dtype(), dtype);
    const Tensor truth =
        nn::batch_norm(batch.to(DType::kFloat64), {}, {}, {.training = true});
    EXPECT_TRUE(same({y}, {own_part(truth, 2)}, tolerance));
  }
}

TEST(SyncBatchNorm, EvaluatesAloneAndRefusesWhatBatchNormDoes) {
  SyncBatchNorm norm(*world, 2, {.eps = 0});
  EXPECT_TRUE(fails_with("more than one value",
                         [&] { norm(own_part(ones({1, 2}), 1)); }));
  EXPECT_TRUE(fails_with("must be [3]", [&] { norm(ones({4, 3})); }));
  norm.eval();
  if (world->rank() == 0) {
    EXPECT_TRUE(holds(nn::clone(norm)(full({1, 2}, 5.0)), {5, 5}));
  }
}

}  // namespace
}  // namespace tandem::distributed
