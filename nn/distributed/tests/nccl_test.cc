// Two ranks, each with an emulated GPU, and NCCL's stand-in between them.
#include <cstdlib>

#include "nn/distributed/tests/ranks.h"
#include "tests/cuda/emulator/emulator.h"

namespace tandem::distributed {
namespace {

namespace emulator = internal::cuda::emulator;

Device own_gpu() { return Device::cuda(world->local_rank()); }

TEST(Nccl, CollectivesGiveWhatTheyDoOnTheCpu) {
  using enum DType;
  for (const DType dtype : {kBool, kUInt8, kInt8, kInt32, kInt64, kFloat16,
                            kBFloat16, kFloat32, kFloat64}) {
    const Tensor own =
        ((arange(5) * (world->rank() + 2) + 1) % 7 - (dtype == kUInt8 ? 0 : 2))
            .to(dtype);
    for (const ReduceOp op :
         {ReduceOp::kSum, ReduceOp::kProduct, ReduceOp::kMin, ReduceOp::kMax}) {
      const Tensor on_cpu = own.clone(), on_gpu = own.to(own_gpu());
      world->all_reduce(on_cpu, op);
      world->all_reduce(on_gpu, op);
      EXPECT_TRUE(same({on_gpu}, {on_cpu})) << dtype << static_cast<int>(op);
    }
  }
  const Tensor own = full({3}, world->rank() + 1.0).to(own_gpu());
  EXPECT_TRUE(holds(world->all_gather(own), {1, 1, 1, 2, 2, 2}));
  EXPECT_TRUE(holds(world->average(own), {1.5, 1.5, 1.5}));
  world->broadcast(own, 1);
  EXPECT_TRUE(holds(own, {2, 2, 2}));
  EXPECT_TRUE(fails_with("NCCL cannot reduce int16", [] {
    world->all_reduce(zeros({1}, {kInt16}).to(own_gpu()));
  }));
}

// Overlapped buckets, synchronised batch norm and a split optimizer, compiled.
TEST(Nccl, TrainingMatchesOneProcessOnTheCpu) {
  const auto make = [](auto norm) {
    manual_seed(0);
    return nn::Sequential(nn::Linear(8, 8, {.bias = false}), std::move(norm),
                          nn::Tanh(), nn::Linear(8, 8));
  };
  nn::Sequential shared = make(SyncBatchNorm(*world, 8));
  nn::Sequential alone = make(nn::BatchNorm1d(8));
  shared.to(own_gpu());
  ZeroRedundancyOptimizer zero(*world,
                               optim::Adam(shared.parameters(), {.lr = 0.05}));
  optim::Adam plain(alone.parameters(), {.lr = 0.05});
  auto step = compile([&](const Tensor& x) {
    zero.zero_grad();
    world->backward(shared(x).square().mean(), shared.parameters());
    zero.step();
  });
  for (int i = 0; i < 4; ++i) {
    const Tensor batch = randn({6, 8});
    step(batch.chunk(2)[world->rank()].to(own_gpu()));
    plain.zero_grad();
    alone(batch).square().mean().backward();
    plain.step();
  }
  EXPECT_TRUE(same(shared.parameters(), alone.parameters(), 1e-4));
  EXPECT_TRUE(same({zero.state_dict().at("state.0.exp_avg")},
                   {plain.state_dict().at("state.0.exp_avg")}, 1e-4));
}

// Each of these is a job of its own, which nccl_test.sh expects to fail.
void expect_failure(emulator::Network network, const char* message,
                    bool connects_first = true) {
  const Tensor x = ones({2}, {.device = own_gpu()});
  if (connects_first) {
    world->all_reduce(x);
  }
  emulator::set_network(network);
  EXPECT_TRUE(fails_with(message, [&] { world->all_reduce(x); }));
  EXPECT_TRUE(
      fails_with("an earlier exchange has failed", [&] { world->barrier(); }));
  // The GPU still works, and the tensor is as it was.
  EXPECT_TRUE(holds(x - (connects_first ? 1 : 0), {1, 1}));
}

TEST(NcclFailure, Error) {
  expect_failure(emulator::Network::kBroken,
                 "all_reduce: NCCL failed: remote process exited");
}

TEST(NcclFailure, Silence) {
  expect_failure(emulator::Network::kSilent, "did not answer");
}

TEST(NcclFailure, SilenceWhileJoining) {
  expect_failure(emulator::Network::kSilent, "did not answer",
                 /*connects_first=*/false);
}

}  // namespace
}  // namespace tandem::distributed
