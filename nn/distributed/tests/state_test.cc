// Checkpoints, and optimizers whose state is split.
#include <cstdlib>
#include <filesystem>
#include <string>

#include "nn/distributed/tests/ranks.h"

namespace tandem::distributed {
namespace {

std::string scratch() { return std::getenv("TEST_TMPDIR"); }

TEST(Checkpoint, RestoresEachRanksRandomStream) {
  const std::string folder =
      scratch() + "/rank" + std::to_string(world->rank());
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
  checkpoint.add("more", number);
  EXPECT_TRUE(fails_with("does not fit the part \"more\"",
                         [&] { world->load(checkpoint, path); }));
}

// Its sizes divide by no number of ranks, and one parameter has one element.
nn::Sequential make_net() {
  manual_seed(3);
  return nn::Sequential(nn::Conv2d(3, 5, 3), nn::Tanh(), nn::Flatten(),
                        nn::Linear(5, 1));
}

// Every rank has the same batch, so the gradients need no averaging.
void descend(nn::Sequential& net, optim::Optimizer& optimizer, int step) {
  const Tensor x = (arange(54) + step).sin().view({2, 3, 3, 3});
  optimizer.zero_grad();
  net(x.to(net.parameters()[0].dtype())).square().sum().backward();
  if (step == 1) {
    net.parameters()[1].set_grad({});
  }
  optimizer.step();
}

Tensors tensors_of(const StateDict& state) {
  Tensors all;
  for (const auto& [key, value] : state) {
    all.push_back(value);
  }
  return all;
}

template <class Make>
void expect_same_as_whole(Make make, DType dtype = DType::kFloat32) {
  for (bool compiled : {false, true}) {
    nn::Sequential split = make_net(), whole = make_net();
    split.to(dtype);
    whole.to(dtype);
    ZeroRedundancyOptimizer zero(*world, make(split.parameters()));
    auto plain = make(whole.parameters());
    optim::StepLR zero_schedule(zero, 2), plain_schedule(plain, 2);
    auto step = compile(descend, {.enabled = compiled});
    for (int i = 0; i < 4; ++i) {
      step(split, zero, i);
      step(whole, plain, i);
      zero_schedule.step();
      plain_schedule.step();
    }
    EXPECT_EQ(step.stats().graph_breaks > 0, compiled);
    EXPECT_FALSE(same(split.parameters(), make_net().parameters(), 1e-4));
    EXPECT_TRUE(same(split.parameters(), whole.parameters()));
    EXPECT_TRUE(
        same(tensors_of(zero.state_dict()), tensors_of(plain.state_dict())));
  }
}

TEST(ZeroRedundancyOptimizer, GivesTheBitsOfThePlainOne) {
  const auto adam = [](const Tensors& p) {
    return optim::AdamW(
        {{.params = {p[0], p[1]}, .lr = 0.1}, {.params = {p[2], p[3]}}},
        {.amsgrad = true});
  };
  expect_same_as_whole(adam);
  expect_same_as_whole(adam, DType::kBFloat16);
  expect_same_as_whole([](const Tensors& p) { return optim::NAdam(p); });
  expect_same_as_whole([](const Tensors& p) {
    return optim::SGD(p, {.lr = 0.1, .momentum = 0.9});
  });
  expect_same_as_whole([](const Tensors& p) {
    return optim::Adagrad(p, {.initial_accumulator_value = 0.5});
  });
}

// One tensor, so that sharing out whole parameters would save nothing.
TEST(ZeroRedundancyOptimizer, HoldsItsShareOfTheState) {
  const auto growth = [](auto make) {
    const Tensor weight = ones({600, 1000}, {.requires_grad = true});
    weight.set_grad(ones_like(weight));
    const int64_t before = memory_stats().live_bytes;
    auto optimizer = make(optim::Adam({weight}));
    optimizer.step();
    return static_cast<double>(memory_stats().live_bytes - before);
  };
  const double whole = growth([](optim::Adam adam) { return adam; });
  const double split = growth([](optim::Adam adam) {
    return ZeroRedundancyOptimizer(*world, std::move(adam));
  });
  EXPECT_GE(whole, 2 * 4 * 600'000);
  EXPECT_NEAR(split / whole, 1.0 / world->size(), 0.02);
}

// mpirun_test.sh runs this on several numbers of ranks in turn. Each run takes
// two more steps from the checkpoint that the last one left.
TEST(ZeroRedundancyOptimizer, ItsCheckpointOpensOnAnyNumberOfRanks) {
  const std::string path = scratch() + "/split.safetensors";
  nn::Sequential net = make_net();
  ZeroRedundancyOptimizer zero(*world, optim::Adam(net.parameters()));
  int64_t steps = 0;
  Checkpoint checkpoint;
  checkpoint.add("net", net);
  checkpoint.add("optimizer", zero);
  checkpoint.add("steps", steps);
  if (world->any(std::filesystem::exists(path))) {
    world->load(checkpoint, path);
    EXPECT_GT(steps, 0);
  }
  descend(net, zero, steps++);
  descend(net, zero, steps++);
  world->save(checkpoint, path);

  nn::Sequential unbroken = make_net();
  optim::Adam plain(unbroken.parameters());
  for (int step = 0; step < steps; ++step) {
    descend(unbroken, plain, step);
  }
  EXPECT_TRUE(same(net.parameters(), unbroken.parameters()));
}

}  // namespace
}  // namespace tandem::distributed
