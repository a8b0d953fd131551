#include <cmath>
#include <cstdlib>

#include "nn/distributed/tests/ranks.h"
#include "nn/distributed/world_access.h"
#include "tests/scenarios/wrapper.h"

namespace tandem::distributed {
namespace {

enum class Sharing { kNone, kAfterwards, kOnTheWay };

void backward(const Tensor& loss, const Tensors& parameters, Sharing sharing) {
  if (sharing == Sharing::kOnTheWay) {
    return world->backward(loss, parameters);
  }
  loss.backward();
  if (sharing == Sharing::kAfterwards) {
    world->average_gradients(parameters);
  }
}

// Calls test(sharing, options) eagerly and compiled, with both ways to share.
template <class Test>
void in_every_way(Test test) {
  for (const Sharing sharing : {Sharing::kAfterwards, Sharing::kOnTheWay}) {
    for (bool compiled : {false, true}) {
      SCOPED_TRACE(testing::Message() << "sharing " << static_cast<int>(sharing)
                                      << ", compiled " << compiled);
      test(sharing, CompileOptions{.enabled = compiled});
    }
  }
}

// The mean of rank + 1.
double mean_weight() { return (world->size() + 1) / 2.0; }

// Two networks with alternating updates, and no batch norm.
struct Gan : nn::Module {
  Tensor step(const Tensors& batch, Sharing sharing) {
    const auto descend = [&](optim::Optimizer& optimizer, const Tensor& loss) {
      optimizer.zero_grad();
      backward(loss, optimizer.parameters(), sharing);
      optimizer.step();
    };
    const Tensor fake = generator(batch[0]);
    descend(c_optimizer, (nn::softplus(-critic(batch[1])) +
                          nn::softplus(critic(fake.detach())))
                             .mean());
    Tensor loss = nn::softplus(-critic(fake)).mean();
    descend(g_optimizer, loss);
    return loss;
  }

  nn::Sequential& generator =
      add_module("g", nn::Sequential(nn::ConvTranspose2d(4, 3, 3), nn::Tanh()));
  nn::Sequential& critic =
      add_module("c", nn::Sequential(nn::Conv2d(3, 8, 2), nn::LeakyReLU(),
                                     nn::Flatten(), nn::Linear(32, 1)));
  optim::Adam g_optimizer{generator.parameters(), {.lr = 0.01}};
  optim::SGD c_optimizer{critic.parameters(), {.lr = 0.1, .momentum = 0.9}};
};

TEST(Gradients, OfPartsOfBatchesMatchOneProcessOnWholeOnes) {
  in_every_way([](Sharing sharing, const CompileOptions& options) {
    manual_seed(0);
    const Tensors examples{randn({30, 4, 1, 1}), randn({30, 3, 3, 3})};
    manual_seed(world->rank());
    Gan shared, alone;
    world->broadcast(shared);
    alone.load_state_dict(shared.state_dict());
    const Tensor start = alone.parameters()[0].detach().clone();
    data::BatchOptions batching{.batch_size = 12, .shuffle = true, .seed = 1};
    data::Batches wholes(examples, batching);
    batching.shard = world->shard();
    data::Batches parts(examples, batching);
    auto step = compile(
        [&](const Tensors& batch) { return shared.step(batch, sharing); },
        options);
    for (int i = 0; i < 9; ++i) {
      EXPECT_TRUE(same({world->average(step(parts.next()))},
                       {alone.step(wholes.next(), Sharing::kNone)}, 1e-5));
    }
    EXPECT_FALSE(same({shared.parameters()[0]}, {start}, 0.05));
    EXPECT_TRUE(same(shared.parameters(), alone.parameters(), 1e-5));
    for (const Tensor& parameter : shared.parameters()) {
      EXPECT_TRUE(same_everywhere(parameter));
    }
    // Each network has one bucket, so a step breaks once for each.
    EXPECT_EQ(step.stats().graph_breaks, options.enabled ? 18 : 0);
  });
}

// Three weights, each of which fills a bucket, applied one after another.
struct Chain {
  Tensor loss(const Tensor& first_product) const {
    return (first_product * weights[1] * weights[2]).sum() *
           (world->rank() + 1);
  }

  Tensors weights{full({64}, 2.0, {.requires_grad = true}),
                  full({64}, 3.0, {.requires_grad = true}),
                  full({64}, 5.0, {.requires_grad = true})};
};

// Waits for the exchanges that have started, and counts all so far.
int64_t finished_exchanges() {
  return internal::WorldAccess::communicator(*world).drain();
}

TEST(Gradients, TheFirstBucketLeavesBeforeTheBackwardPassEnds) {
  for (bool compiled : {false, true}) {
    const Chain chain;
    std::vector<int64_t> exchanges;  // As each product's gradient is reached.
    const auto count_at = [&](const Tensor& x) {
      return custom_function(
          "count", Tensors{x},
          [](FunctionContext&, const Tensors& in) {
            return Tensors{in[0] * 1};
          },
          [&](const FunctionContext&, const Tensors& gradients) {
            exchanges.push_back(finished_exchanges());
            return gradients;
          })[0];
    };
    auto step = compile(
        [&] {
          Tensor x = ones({64});
          for (const Tensor& weight : chain.weights) {
            weight.set_grad({});
            x = count_at(x * weight);
          }
          world->backward(x.sum() * (world->rank() + 1), chain.weights);
        },
        {.enabled = compiled});
    for (int call = 0; call < 3; ++call) {
      exchanges.clear();
      step();
      const int64_t first = exchanges.at(0);
      EXPECT_EQ(exchanges, (std::vector{first, first + 1, first + 2}));
      EXPECT_TRUE(
          same(gradients_of(chain.weights),
               {full({64}, 15 * mean_weight()), full({64}, 10 * mean_weight()),
                full({64}, 6 * mean_weight())}));
    }
  }
}

// With no custom function in the way, the pass could have been spliced whole.
TEST(Gradients, ACompiledPassIsCutWhereEachBucketIsComplete) {
  const Chain chain;
  const auto loss = [&] { return chain.loss(chain.weights[0] * 1); };
  const auto count_at_last_hook = [&](auto step) {
    int64_t seen = 0;
    const HookHandle hook = chain.weights[0].register_hook(
        [&](const Tensor&) { seen = finished_exchanges(); });
    step();
    step();
    const int64_t before = finished_exchanges();
    step();
    hook.remove();
    return seen - before;
  };
  auto whole_step = compile([&] { world->backward(loss(), chain.weights); });
  EXPECT_EQ(count_at_last_hook(std::ref(whole_step)), 2);
  EXPECT_EQ(whole_step.stats().graph_breaks, 3 * 3);
  auto forward = compile(loss);
  EXPECT_EQ(
      count_at_last_hook([&] { world->backward(forward(), chain.weights); }),
      2);
  EXPECT_TRUE(
      same({chain.weights[2].grad()}, {full({64}, 36 * mean_weight())}));
}

TEST(Gradients, AWeightThatIsUsedAgainWaitsForItsLastTerm) {
  in_every_way([](Sharing sharing, const CompileOptions& options) {
    const Chain chain;
    compile(
        [&] {
          backward(chain.loss(chain.weights[2] * chain.weights[0]),
                   chain.weights, sharing);
        },
        options)();
    EXPECT_TRUE(
        same({chain.weights[2].grad()}, {full({64}, 60 * mean_weight())}));
  });
}

TEST(Gradients, LeaveFromTheMidstOfARecomputedBlock) {
  in_every_way([](Sharing sharing, const CompileOptions& options) {
    const Chain chain;
    const auto block = [&](const Tensor& x) { return chain.loss(x * x); };
    auto step = compile(
        [&] {
          backward(recompute(block, chain.weights[0]), chain.weights, sharing);
        },
        options);
    step();
    step();
    EXPECT_TRUE(
        same(gradients_of(chain.weights),
             {full({64}, 120 * mean_weight()), full({64}, 40 * mean_weight()),
              full({64}, 24 * mean_weight())}));
  });
}

TEST(Gradients, OneThatChangesAfterItHasLeftIsSentAgain) {
  in_every_way([](Sharing sharing, const CompileOptions& options) {
    const Chain chain;
    const auto step = [&] {
      const Tensor first = chain.weights[0] * 1;
      first.register_hook([&](const Tensor&) {
        if (world->rank() == 1) {
          const GradModeGuard tracked(true);
          (chain.weights[2] * world->size()).sum().backward();
        }
      });
      backward(chain.loss(first), chain.weights, sharing);
    };
    compile(step, options)();
    EXPECT_TRUE(
        same({chain.weights[2].grad()}, {full({64}, 6 * mean_weight() + 1)}));
  });
}

TEST(Gradients, OfHalfTypesTravelAsTheyAre) {
  in_every_way([](Sharing sharing, const CompileOptions& options) {
    const Tensors p{ones({200}, {DType::kBFloat16, {}, true}),
                    ones({1}, {DType::kFloat16, {}, true})};
    const auto step = [&] {  // A float16 sum over the ranks would overflow.
      backward((p[0] * (world->rank() + 1)).sum() + p[1] * 60'000, p, sharing);
    };
    compile(step, options)();
    EXPECT_TRUE(
        same(gradients_of(p), {full({200}, mean_weight()), full({1}, 6e4)}));
  });
}

TEST(Gradients, AreRoundedOnlyIfTheyAreToTravelAsBfloat16) {
  const Tensor p = ones({1}, {.requires_grad = true});
  world->backward(p * 257, {p});
  EXPECT_EQ(p.grad().dtype(), DType::kFloat32);
  EXPECT_TRUE(
      holds(p.grad(), {std::getenv("SEND_BFLOAT16") != nullptr ? 256.0 : 257}));
}

TEST(Gradients, RanksWhoseWeightsDifferAllThrowAndCanGoOn) {
  in_every_way([](Sharing sharing, const CompileOptions& options) {
    manual_seed(world->rank());
    nn::Linear layer(2, 1);
    auto step = compile(
        [&] {
          layer.zero_grad();
          backward(layer(ones({2})).sum(), layer.parameters(), sharing);
        },
        options);
    EXPECT_TRUE(fails_with("other values on rank 1", [&] { step(); }));
    world->broadcast(layer);
    step();
    EXPECT_TRUE(holds(layer.bias.grad(), {1}));
  });
}

TEST(Gradients, AnUndefinedOneIsZeroOnlyBesideADefinedOne) {
  in_every_way([](Sharing sharing, const CompileOptions& options) {
    const TensorOptions leaf{.requires_grad = true};
    const Tensors p{ones({2}, leaf), ones({64}, leaf),
                    ones({64}, {DType::kFloat64, {}, true}), ones({64}, leaf),
                    ones({0}, leaf)};
    const int rank = world->rank(), size = world->size();
    const auto step = [&] {
      backward((p[0].sum() + p[4].sum()) * (rank + 1) +
                   p[rank == 0 ? 1 : 2].sum() * size,
               p, sharing);
    };
    compile(step, options)();
    EXPECT_TRUE(holds(p[0].grad(), {mean_weight(), mean_weight()}));
    EXPECT_TRUE(same({p[1].grad()}, {ones({64})}));
    EXPECT_TRUE(same({p[2].grad()}, {full({64}, size - 1)}));
    EXPECT_FALSE(p[3].grad().defined());
    EXPECT_TRUE(holds(p[4].grad(), {}));
  });
}

TEST(Gradients, ARankWhoseLossReachesNoParameterTakesPartAllTheSame) {
  const Chain chain;
  world->backward(world->rank() == 0
                      ? chain.loss(chain.weights[0]) * world->size()
                      : ones({}, {.requires_grad = true}),
                  chain.weights);
  EXPECT_TRUE(same({chain.weights[2].grad()}, {full({64}, 6)}));
}

// The rank that fails skips one exchange, so its next step meets the others'.
TEST(Gradients, ARankThatCatchesAnErrorInAStepTakesNoPartInItsExchange) {
  in_every_way([](Sharing sharing, const CompileOptions& options) {
    const Tensor scores = zeros({1, 2}, {.requires_grad = true});
    Tensor mean;
    const auto step = [&](const Tensor& label, bool loss_first) {
      scores.set_grad(Tensor());
      const Tensor loss = nn::cross_entropy(scores, test::late(label));
      mean = loss_first ? world->average(loss) : loss;
      backward(loss, {scores}, sharing);
    };
    const auto run = [&](int64_t label, bool loss_first) {
      compile(step, options)(full({1}, label), loss_first);
    };
    for (bool loss_first : {false, true}) {
      if (world->rank() == 1) {
        EXPECT_TRUE(fails_with("label 7", [&] { run(7, loss_first); }));
      }
      run(0, loss_first);
      EXPECT_TRUE(holds(scores.grad(), {-0.5, 0.5}, 1e-6));
      EXPECT_TRUE(holds(mean, {std::log(2)}, 1e-6));
    }
  });
}

}  // namespace
}  // namespace tandem::distributed
