// Plans that repeat run as graphs, and stay right when what they use changes.
#include <array>
#include <atomic>
#include <deque>
#include <thread>

#include "tests/cuda/checks/device.h"
#include "tests/cuda/checks/small_gan.h"

namespace tandem::test {
namespace {

using internal::cuda::GraphCounts;

class Replay : public OnGpu {
 protected:
  GraphCounts counts() const {
    const GraphCounts now = gpu().stream.graph_counts();
    return {now.launches - start_.launches, now.builds - start_.builds,
            now.kernel_updates - start_.kernel_updates,
            now.library_updates - start_.library_updates,
            now.failures - start_.failures};
  }
  void restart_counts() { start_ = gpu().stream.graph_counts(); }

  void TearDown() override {
    EXPECT_EQ(counts().failures, 0) << gpu().stream.take_refusal();
  }

 private:
  GraphCounts start_ = gpu().stream.graph_counts();
};

// Every loss, which is kept and read only at the end, and then the weights.
Tensors train(Device device, bool compiled) {
  SmallGan gan(device, DType::kFloat64);
  auto compiled_step =
      compile([&](const Tensor& real) { return gan.step(real); });
  Tensors results;
  for (int i = 0; i < 8; ++i) {
    const Tensor real = gan.images();
    for (const Tensor& loss : compiled ? compiled_step(real) : gan.step(real)) {
      results.push_back(loss);
    }
  }
  results.push_back(gan.weights());
  return results;
}

void expect_as_the_cpus_run(const Tensors& actual) {
  const Tensors expected = train(Device::cpu(), false);
  for (size_t i = 0; i < expected.size(); ++i) {
    EXPECT_TRUE(agree(actual[i], expected[i])) << "result " << i;
  }
}

TEST_F(Replay, AGanTrainsAsOnTheCpu) {
  const Tensors replayed = train(kGpu, true);
  EXPECT_EQ(counts().launches, 6);
  EXPECT_GT(counts().kernel_updates, 0);
  expect_as_the_cpus_run(replayed);
  expect_as_the_cpus_run(train(kGpu, false));
}

TEST_F(Replay, CanBeSwitchedOff) {
  cuda::set_settings({.graphs = false});
  expect_as_the_cpus_run(train(kGpu, true));
  EXPECT_EQ(counts().launches, 0);
}

// Each free waits for the device, and so cuts the plan short.
TEST_F(Replay, SurvivesMemoryBeingFreedInTheMiddle) {
  gpu().memory.allocator().set_caching(false);
  expect_as_the_cpus_run(train(kGpu, true));
}

TEST_F(Replay, ASteadyStepIsOneLaunchAndNoCapture) {
  SmallGan gan(kGpu, DType::kFloat32);
  auto step = compile([&](const Tensor& real) { return gan.step(real); });
  for (int i = 0; i < 12; ++i) {
    if (i == 6) {
      restart_counts();
    }
    step(gan.images());
  }
  EXPECT_EQ(counts().launches, 6);
  EXPECT_EQ(counts().builds, 0);
  EXPECT_EQ(counts().library_updates, 0);
}

// The later offsets change the alignment, and with it the kernels that run.
TEST_F(Replay, FollowsAddressesAndKeepsEarlierResults) {
  const Tensor data = randn({3000});
  const Tensor filter = randn({4, 1, 3, 3});
  const auto f = [](const Tensor& x, const Tensor& w, double scale) {
    const Tensor square = x.reshape({32, 32});
    return Tensors{matmul(square, square) * scale,
                   nn::conv2d(x.reshape({1, 1, 32, 32}), w), x * scale};
  };
  const auto window = [](const Tensor& all, int i) {
    return all.narrow(0, i < 6 ? 64 * i : 3 * i, 1024);
  };
  const Tensors on_gpu{data.to(kGpu), filter.to(kGpu)};
  auto compiled = compile(f);
  std::vector<Tensors> results;
  results.reserve(20);
  for (int i = 0; i < 20; ++i) {
    results.push_back(compiled(window(on_gpu[0], i), on_gpu[1], i + 1));
    if (i == 5) {
      EXPECT_EQ(counts().launches, 5);
      EXPECT_EQ(counts().builds, 1);
    }
  }
  EXPECT_GT(counts().library_updates, 0);
  for (int i = 0; i < 20; ++i) {
    const Tensors expected = f(window(data, i), filter, i + 1);
    for (size_t k = 0; k < expected.size(); ++k) {
      EXPECT_TRUE(agree(results[i][k], expected[k]))
          << "call " << i << ", result " << k;
    }
  }
}

TEST_F(Replay, FollowsAChangeOfSettings) {
  const Tensor x = randn({64, 64});
  auto square =
      compile([on_gpu = x.to(kGpu)] { return matmul(on_gpu, on_gpu) + 1; });
  cuda::set_settings({.matmul_allow_tf32 = true});
  for (int i = 0; i < 3; ++i) {
    square();
  }
  cuda::set_settings({});
  EXPECT_TRUE(agree(square(), matmul(x, x) + 1));
}

// The two copies have nothing to do with each other at first, and later the
// second reads what the first wrote, or overwrites what it reads.
TEST_F(Replay, OrdersLaunchesThatComeToShareMemory) {
  constexpr int64_t kBytes = 1 << 20;
  auto& stream = gpu().stream;
  auto& memory = gpu().memory;
  std::deque<internal::Buffer> blocks;
  for (int i = 0; i < 4; ++i) {
    blocks.emplace_back(memory.allocator(), kBytes);
  }
  using Route = std::array<int, 4>;  // From, to, from, to.
  internal::cuda::Stream::Graphs graphs;
  for (const Route& route :
       {Route{0, 1, 2, 3}, Route{0, 1, 2, 3}, Route{1, 0, 3, 2},
        Route{0, 1, 1, 2}, Route{0, 1, 2, 0}}) {
    std::array<uint8_t, 4> expected{0, 1, 2, 3};
    for (uint8_t i : expected) {
      memory.fill(blocks[i].data(), i, kBytes);
    }
    stream.replay(graphs, /*branches=*/true, [&] {
      for (int i : {0, 2}) {
        memory.copy(blocks[route[i]].data(), blocks[route[i + 1]].data(),
                    kBytes);
        expected[route[i + 1]] = expected[route[i]];
      }
    });
    for (int i = 0; i < 4; ++i) {
      std::vector<uint8_t> actual(kBytes);
      memory.download(blocks[i].data(), actual.data(), kBytes);
      EXPECT_EQ(std::ranges::count(actual, expected[i]), kBytes);
    }
  }
  stream.destroy(graphs);
  EXPECT_EQ(counts().launches, 4);
  EXPECT_EQ(counts().builds, 2);
}

// The engines are tried in the middle of the first run.
TEST_F(Replay, TimedEnginesTrainAsOnTheCpu) {
  cuda::set_settings({.conv_benchmark = true});
  const Tensors results = train(kGpu, true);
  EXPECT_EQ(counts().launches, 6);
  expect_as_the_cpus_run(results);
}

TEST_F(Replay, IgnoresALoaderThread) {
  std::atomic<bool> training = true;
  std::thread loader([&] {
    for (int i = 0; training || i < 4; ++i) {
      const Tensor batch = full({4, 1, 8, 8}, i, {DType::kFloat64});
      EXPECT_TRUE(agree(batch.to(kGpu) + 1, batch + 1));
    }
  });
  const Tensors results = train(kGpu, true);
  training = false;
  loader.join();
  expect_as_the_cpus_run(results);
}

TEST_F(Replay, OnePlanServesSeveralThreads) {
  auto f =
      compile([](const Tensor& x, int scale) { return matmul(x, x) * scale; });
  std::vector<std::jthread> threads;
  threads.reserve(3);
  for (int t = 0; t < 3; ++t) {
    threads.emplace_back([&, t] {
      const Tensor x = full({4, 4}, t + 1.0, {.device = kGpu});
      for (int i = 0; i < 20; ++i) {
        EXPECT_TRUE(agree(f(x, i), full({4, 4}, 4.0 * (t + 1) * (t + 1) * i)));
      }
    });
  }
}

}  // namespace
}  // namespace tandem::test
