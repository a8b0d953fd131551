// Every rank runs these tests. mpirun_test.sh starts two.
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <optional>

#include "nn/distributed/distributed.h"
#include "tests/ops/expect.h"
#include "tests/scenarios/wrapper.h"

namespace tandem::distributed {
namespace {

using test::fails_with;
using test::holds;

const World* world = nullptr;

Tensor flattened(const Tensors& tensors) {
  Tensors parts;
  for (const Tensor& tensor : tensors) {
    parts.push_back(tensor.detach().flatten().to(DType::kFloat64));
  }
  return cat(parts);
}

// Bit for bit, with what rank 0 has.
testing::AssertionResult same_everywhere(const Tensor& x) {
  return holds(x, world->broadcast({{"x", x}}).at("x").to_vector<double>());
}

// Two networks with alternating updates, and no batch norm.
struct Gan : nn::Module {
  Tensor step(const Tensors& batch, bool shares) {
    const auto descend = [&](optim::Optimizer& optimizer, const Tensor& loss) {
      optimizer.zero_grad();
      loss.backward();
      if (shares) {
        world->average_gradients(optimizer.parameters());
      }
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

TEST(Ranks, OnHalfBatchesMatchOneProcessOnWholeOnes) {
  ASSERT_EQ(world->size(), 2);
  for (bool compiled : {false, true}) {
    manual_seed(0);
    const Tensors examples{randn({24, 4, 1, 1}), randn({24, 3, 3, 3})};
    manual_seed(world->rank());
    Gan shared, alone;
    world->broadcast(shared);
    alone.load_state_dict(shared.state_dict());
    const Tensor start = flattened(alone.parameters());
    data::Batches halves(examples, {.batch_size = 10,
                                    .shuffle = true,
                                    .seed = 1,
                                    .shard = world->shard()});
    data::Batches wholes(examples,
                         {.batch_size = 10, .shuffle = true, .seed = 1});
    auto compiled_step =
        compile([&](const Tensors& batch) { return shared.step(batch, true); });
    for (int i = 0; i < 9; ++i) {
      const Tensor loss = compiled ? compiled_step(halves.next())
                                   : shared.step(halves.next(), true);
      EXPECT_TRUE(holds(world->average(loss),
                        {alone.step(wholes.next(), false).item<double>()},
                        1e-5));
    }
    const Tensor weights = flattened(shared.parameters());
    EXPECT_GT((weights - start).abs().amax().item<double>(), 0.05);
    EXPECT_TRUE(holds(weights,
                      flattened(alone.parameters()).to_vector<double>(), 1e-5));
    EXPECT_TRUE(same_everywhere(weights));
    EXPECT_EQ(compiled_step.stats().graph_breaks, compiled ? 18 : 0);
  }
}

TEST(Ranks, WhoseWeightsDifferAllThrowAndCanGoOn) {
  for (bool compiled : {false, true}) {
    manual_seed(world->rank());
    nn::Linear layer(2, 1);
    auto step = compile(
        [&] {
          layer.zero_grad();
          layer(ones({2})).sum().backward();
          world->average_gradients(layer.parameters());
        },
        {.enabled = compiled});
    EXPECT_TRUE(fails_with("other values on rank 1", [&] { step(); }));
    world->broadcast(layer);
    step();
    EXPECT_TRUE(holds(layer.bias.grad(), {1}));
  }
}

TEST(Ranks, AnUndefinedGradientIsZeroOnlyBesideADefinedOne) {
  for (bool compiled : {false, true}) {
    const TensorOptions leaf{.requires_grad = true};
    const Tensors p{ones({2}, leaf), ones({1}, leaf),
                    ones({1}, {DType::kFloat64, {}, true}), ones({1}, leaf),
                    ones({0}, leaf)};
    const auto step = [&] {
      ((p[0].sum() + p[4].sum()) * (world->rank() + 1) +
       8 * p[1 + world->rank()])
          .backward();
      world->average_gradients(p);
    };
    compiled ? compile(step)() : step();
    EXPECT_TRUE(holds(p[0].grad(), {1.5, 1.5}));
    EXPECT_TRUE(holds(p[1].grad(), {4}));
    EXPECT_TRUE(holds(p[2].grad(), {4}));
    EXPECT_FALSE(p[3].grad().defined());
    EXPECT_TRUE(holds(p[4].grad(), {}));
  }
}

// The rank that fails skips one exchange, so its next step meets the other's.
TEST(Ranks, OneThatCatchesAnErrorInAStepTakesNoPartInItsExchange) {
  for (bool compiled : {false, true}) {
    const Tensor scores = zeros({1, 2}, {.requires_grad = true});
    Tensor mean;
    const auto step = [&](const Tensor& label, bool loss_first) {
      scores.set_grad(Tensor());
      const Tensor loss = nn::cross_entropy(scores, test::late(label));
      loss.backward();
      mean = loss_first ? world->average(loss) : loss;
      world->average_gradients({scores});
    };
    const auto run = [&](int64_t label, bool loss_first) {
      compiled ? compile(step)(full({1}, label), loss_first)
               : step(full({1}, label), loss_first);
    };
    for (bool loss_first : {false, true}) {
      if (world->rank() == 1) {
        EXPECT_TRUE(fails_with("label 7", [&] { run(7, loss_first); }));
      }
      run(0, loss_first);
      EXPECT_TRUE(holds(scores.grad(), {-0.5, 0.5}, 1e-6));
      EXPECT_TRUE(holds(mean, {std::log(2)}, 1e-6));
    }
  }
}

TEST(Ranks, ACheckpointRestoresEachOnesRandomStream) {
  const std::string folder = std::getenv("TEST_TMPDIR") +
                             std::to_string(world->rank()).insert(0, "/rank");
  std::filesystem::create_directories(folder);
  const std::string path = folder + "/checkpoint";
  manual_seed(5);
  world->split_random_stream();
  int64_t number = 7 + world->rank();
  Checkpoint checkpoint;
  checkpoint.add("number", number);
  world->save(checkpoint, path);
  EXPECT_EQ(std::filesystem::exists(path), world->rank() == 0);
  const Tensor drawn = rand({3});
  EXPECT_EQ(static_cast<bool>(same_everywhere(drawn)), world->rank() == 0);

  number = 0;
  world->load(checkpoint, path);
  EXPECT_EQ(number, 7);
  EXPECT_TRUE(holds(rand({3}), drawn.to_vector<double>()));
  EXPECT_TRUE(fails_with("rank0/absent does not exist",
                         [&] { world->load(checkpoint, folder + "/absent"); }));
  EXPECT_TRUE(fails_with("cannot write",
                         [&] { world->save(checkpoint, folder + "/a/b"); }));
  EXPECT_TRUE(world->any(world->rank() == 1));
  EXPECT_FALSE(world->any(false));
}

// Each of these must end the job with an error, and not hang it.
void misbehave(const std::string& how) {
  const Tensor parameter = ones({how == "differ" ? 1 + world->rank() : 1});
  if (world->rank() == 1 && how == "throw") {
    throw Error("rank 1 gave up");
  }
  if (world->rank() == 0 || how != "leave") {
    world->average_gradients({parameter});
  }
}

}  // namespace
}  // namespace tandem::distributed

int main(int argc, char** argv) {
  try {
    // Small buckets, so that there are several.
    const tandem::distributed::World world({.bucket_bytes = 256});
    tandem::distributed::world = &world;
    if (argc > 1) {
      tandem::distributed::misbehave(argv[1]);
      return 0;
    }
    if (world.rank() > 0) {
      GTEST_FLAG_SET(output, "");
    }
    testing::InitGoogleTest(&argc, argv);
    return RUN_ALL_TESTS();
  } catch (const tandem::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
