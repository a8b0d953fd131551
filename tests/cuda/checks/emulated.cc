// The checks that only an emulator can make.
#include "benchmarks/gpt.h"
#include "benchmarks/workloads.h"
#include "nn/io/test_files.h"
#include "tests/cuda/checks/device.h"
#include "tests/cuda/checks/small_gan.h"
#include "tests/cuda/emulator/emulator.h"

namespace tandem::test {
namespace {

namespace emulator = internal::cuda::emulator;

using Emulated = OnGpu;

TEST_F(Emulated, TrainingNeverWaitsForTheDevice) {
  SmallGan gan(kGpu, DType::kFloat32);
  auto step = compile([&](const Tensor& real) { return gan.step(real); });
  const int64_t before = emulator::count_of_waits();
  Tensor loss;
  for (int i = 0; i < 4; ++i) {
    gan.step(rand({4, 1, 8, 8}).to(kGpu));
    loss = step(rand({4, 1, 8, 8}).to(kGpu))[0];
  }
  EXPECT_EQ(emulator::count_of_waits(), before);
  loss.item<float>();
  EXPECT_EQ(emulator::count_of_waits(), before + 1);
}

TEST_F(Emulated, AStepsGraphBranchesUnlessThatIsTurnedOff) {
  // A shared launch does side by side what would otherwise be branches.
  cuda::set_settings({.conv_allow_tf32 = false, .shared_launches = false});
  SmallGan gan(kGpu, DType::kFloat32);
  auto step = compile([&](const Tensor& real) { return gan.step(real); });
  for (int i = 0; i < 4; ++i) {
    step(gan.images());
  }
  const auto [nodes, longest_path] = emulator::last_graph();
  EXPECT_LT(longest_path, nodes * 2 / 3);
  cuda::set_settings({.conv_allow_tf32 = false,
                      .graph_branches = false,
                      .shared_launches = false});
  step(gan.images());
  EXPECT_EQ(emulator::last_graph().longest_path, nodes);
}

// For counts: it drops the device's work, which would take minutes.
class Counted : public OnGpu {
 protected:
  Counted() {
    cuda::synchronize();
    emulator::set_rehearsing(true);
  }
  ~Counted() override {
    cuda::synchronize();
    emulator::set_rehearsing(was_rehearsing_);
  }

  static int nodes_of(const std::function<void()>& f) {
    auto step = compile(std::cref(f));
    for (int i = 0; i < 4; ++i) {
      step();
    }
    return emulator::last_graph().nodes;
  }

 private:
  bool was_rehearsing_ = emulator::is_rehearsing();
};

TEST_F(Counted, TheNodesOfADcganStep) {
  const auto all = benchmarks::workloads();
  const auto make =
      std::ranges::find(all, "dcgan", &benchmarks::Workload::name)->make;
  EXPECT_EQ(nodes_of(make(kGpu)), 83);
  cuda::set_settings({.single_launch_sums = false});
  EXPECT_EQ(nodes_of(make(kGpu)), 98);
  cuda::set_settings({.shared_launches = false});
  EXPECT_EQ(nodes_of(make(kGpu)), 104);
}

TEST_F(Counted, ASoftmaxAndAnOptimizerAreALaunchEach) {
  const Tensor x = zeros({64, 500}, {.device = kGpu});
  const auto between_products = [&] {
    return matmul(matmul(x, x.t()).mm(x).softmax(1), x.t());
  };
  Tensor kept;
  EXPECT_EQ(nodes_of([&] { kept = between_products(); }), 4);

  nn::Sequential net(nn::Linear(500, 300), nn::Linear(300, 40),
                     nn::Linear(40, 3));
  net.to(kGpu);
  optim::Adam optimizer(net.parameters());
  net(x).sum().backward();
  EXPECT_EQ(nodes_of([&] {
              kept = matmul(x, x.t());
              optimizer.step();
            }),
            2);
  cuda::set_settings({.row_fusion = false});
  EXPECT_EQ(nodes_of([&] { kept = between_products(); }), 7);
}

TEST_F(Counted, TheWaitsOfAGptStep) {
  const benchmarks::GptSizes sizes{.layers = 1};
  nn::Sequential gpt = benchmarks::make_gpt(sizes);
  gpt.to(kGpu);
  optim::Adam optimizer(gpt.parameters());
  auto step = compile([&](const Tensor& text) {
    optimizer.zero_grad();
    nn::cross_entropy(gpt(text.slice(1, 0, -1)).flatten(0, 1),
                      text.slice(1, 1).flatten())
        .backward();
    optimizer.step();
  });
  const auto waits = [&](Device made_on, Device passed_on) {
    int64_t before = 0;
    for (int i = 0; i < 4; ++i) {
      before = emulator::count_of_waits();
      step(randint(sizes.vocabulary, {sizes.batch, sizes.length + 1},
                   {.device = made_on})
               .to(passed_on));
    }
    return emulator::count_of_waits() - before;
  };
  EXPECT_EQ(waits(kGpu, kGpu), 1);
  EXPECT_EQ(waits(Device::cpu(), kGpu), 0);
  cuda::set_settings({.deferred_checks = false});
  EXPECT_EQ(waits(kGpu, kGpu), 3);
}

TEST_F(Emulated, HalvesReachCudnnAsTheyAreUnlessThatIsTurnedOff) {
  const Tensor x = ones({1, 5, 3, 11}, {DType::kBFloat16, kGpu});
  static int64_t padding = 0;  // Each plan is made once.
  for (const bool native : {true, false}) {
    cuda::set_settings({.half_tensor_cores = native});
    nn::conv2d(x, x, {}, {.padding = ++padding});
    EXPECT_EQ(emulator::convolutions().back().dtype,
              native ? x.dtype() : DType::kFloat32);
  }
}

TEST_F(Counted, ASplicedBackwardPassFollowsTheSettingForHalves) {
  const Tensor x =
      ones({8, 8}, {DType::kBFloat16, kGpu, /*requires_grad=*/true});
  const auto f = [&] { return grad({matmul(x, x).mean()}, {x}); };
  const auto ops_of = [](auto& step) {
    const int64_t before = step.stats().recorded_ops;
    step();
    return step.stats().recorded_ops - before;
  };
  auto used = compile(f), fresh = compile(f);
  const int64_t native = ops_of(used);
  cuda::set_settings({.half_tensor_cores = false});
  const int64_t widened = ops_of(fresh);
  EXPECT_GT(widened, native);
  EXPECT_EQ(ops_of(used), widened);
}

TEST_F(Emulated, AConvolutionOfOneWindowNeedsNoEngine) {
  const size_t planned = emulator::convolutions().size();
  const Tensor x = randn({3, 5, 2, 7}, {.requires_grad = true});
  const Tensor w = randn({4, 5, 2, 7}, {.requires_grad = true});
  const auto all_three = [&](Device device) {
    const Tensor y = nn::conv2d(x.to(device), w.to(device));
    const Tensors gradients = grad({y.square().sum()}, {x, w});
    return cat({y.to(Device::cpu()).flatten(), gradients[0].flatten(),
                gradients[1].flatten()});
  };
  EXPECT_TRUE(agree(all_three(kGpu), all_three(Device::cpu())));
  EXPECT_EQ(emulator::convolutions().size(), planned);
}

// The check of the label has the launches before it queued, in mid-plan.
TEST_F(Emulated, WhatARefusedLaunchLeftUnwrittenCannotBeRead) {
  const Tensor total = zeros({4}, {.device = kGpu});
  auto f = compile([&] {
    total.add_(1);
    return nn::one_hot(full({1}, 0, {.device = kGpu}), 2);
  });
  emulator::refuse_next_launch();
  EXPECT_THAT([&] { f(); }, throws_with("cuLaunchKernel"));
  EXPECT_THAT([&] { total.to_vector<float>(); }, throws_with("cuLaunchKernel"));
  total.fill_(2);
  f();
  EXPECT_TRUE(agree(total, full({4}, 3.0)));
}

TEST_F(Emulated, TheCacheIsFreedBeforeMemoryRunsOut) {
  // The first GPU keeps the buffers that other tests' uploads and products use.
  const Device device = Device::cuda(1);
  internal::cuda::Gpu& second = internal::cuda::gpu(device);
  auto& allocator = second.memory.allocator();
  const int64_t total = second.stream.properties().memory;
  {
    const internal::Buffer cached(allocator, total * 3 / 8);
  }
  const internal::Buffer large(allocator, total * 3 / 4);
  EXPECT_THAT([&] { zeros({total / 8}, {.device = device}); },
              throws_with("out of memory"));
  EXPECT_TRUE(agree(ones({2}, {.device = device}), ones({2})));
}

TEST_F(Emulated, TheDefaultsRoundConvolutionsButNotMatmuls) {
  cuda::set_settings({});
  const Tensor x = full({1, 1, 1, 1}, 1.0001, {.device = kGpu});
  EXPECT_EQ(nn::conv2d(x, x).item<float>(), 1);
  EXPECT_EQ(nn::conv2d(x, x, {}, {.padding = 1}).sum().item<float>(), 1);
  EXPECT_FLOAT_EQ(matmul(x, x).item<float>(), 1.0002);
}

TEST_F(Emulated, ANewBatchSizeCompilesNoKernel) {
  SmallGan gan(kGpu, DType::kFloat32);
  auto step = compile([&](int64_t batch) {
    return gan.step(zeros({batch, 1, 8, 8}, {.device = kGpu}));
  });
  step(5);
  step(5);
  const size_t before = emulator::kernel_sources().size();
  step(7);
  EXPECT_EQ(emulator::kernel_sources().size(), before)
      << emulator::kernel_sources().back();
}

}  // namespace
}  // namespace tandem::test
