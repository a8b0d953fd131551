// A process may fork while its other threads run ops, and share tensors.
#include <atomic>
#include <thread>

#include "gtest/gtest.h"
#include "tandem.h"
#include "tests/cpu/teams.h"

namespace tandem::test {
namespace {

TEST(Fork, FindsNoLockHeldByAnotherThread) {
  const auto use_every_lock = [](int64_t size) {
    const Tensor y = nn::conv2d(ones({1, 8, 3, size}), ones({8, 8, 3, 3}));
    for (int i = 0; i < 200; ++i) {
      rand({2}).neg();
    }
    return y.amax().item<int>() == 72;
  };
  ASSERT_TRUE(use_every_lock(3));
  std::atomic<int64_t> size = 4;
  const std::jthread other([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      use_every_lock(4 + ++size % 500);
    }
  });
  for (int i = 0; i < 40; ++i) {
    ASSERT_TRUE(
        passes_in_a_child([&] { return use_every_lock(4 + size % 500); }));
  }
}

TEST(Fork, SharesOnlyTheTensorsThatAskForIt) {
  const Tensor all = arange(4.0), tail = all.narrow(0, 2, 2), own = zeros({2});
  const float* before = all.data_ptr<float>();
  share_memory_(tail);
  EXPECT_TRUE(is_shared(all));
  EXPECT_FALSE(is_shared(own));
  ASSERT_TRUE(passes_in_a_child([&] {
    tail.mul_(10);
    return own.add_(1).sum().item<int>() == 2;
  }));
  EXPECT_EQ(all.to_vector<float>(), (std::vector<float>{0, 1, 20, 30}));
  EXPECT_EQ(own.sum().item<int>(), 0);
  EXPECT_EQ(before[3], 3);
}

TEST(Fork, LetsAChildTrainSharedWeights) {
  const Tensor images = randn({2, 3, 5, 5});
  const auto train = [&](nn::Conv2d& layer) {
    optim::Adam adam(layer.parameters());
    auto step = compile([&] {
      adam.zero_grad();
      layer(images).square().mean().backward();
      adam.step();
    });
    for (int i = 0; i < 4; ++i) {
      step();
    }
    return true;
  };
  manual_seed(0);
  nn::Conv2d shared(3, 4, 3);
  manual_seed(0);
  nn::Conv2d alone(3, 4, 3);
  for (const Tensor& parameter : shared.parameters()) {
    share_memory_(parameter);
  }
  ASSERT_TRUE(passes_in_a_child([&] { return train(shared); }));
  train(alone);
  EXPECT_TRUE(allclose(shared(images), alone(images), {.atol = 1e-6}));
}

}  // namespace
}  // namespace tandem::test
