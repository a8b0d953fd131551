// Memory over a long run, in tensors and in the process as a whole.
#include <unistd.h>

#include <fstream>

#include "tests/contract/both_modes.h"

namespace tandem::test {
namespace {

TANDEM_IN_BOTH_MODES(LongTraining);

// Unlike memory_stats, this sees plans, tape nodes and cached blocks.
int64_t resident_bytes() {
  int64_t total_pages = 0, resident_pages = 0;
  std::ifstream("/proc/self/statm") >> total_pages >> resident_pages;
  return resident_pages * sysconf(_SC_PAGE_SIZE);
}

TEST_P(LongTraining, MemoryLevelsOffUnderChangingBatchSizes) {
  manual_seed(0);
  const nn::Sequential net(nn::Linear(4, 8), nn::Tanh(), nn::Linear(8, 1));
  optim::Adam optimizer(net.parameters(), {.lr = 0.01});
  const auto step = wrap([&](int64_t batch) {
    const Tensor x = randn({batch, 4});
    optimizer.zero_grad();
    const Tensor loss = nn::mse_loss(net(x), x.mean(1, true));
    loss.backward();
    optimizer.step();
    return loss.detach();
  });
  // More sizes than the cache has room for plans, so that some are evicted.
  const auto train = [&](int steps) {
    for (const int64_t batch : randint(1, 160, {steps}).to_vector<int64_t>()) {
      step(batch);
    }
  };
  train(3'000);
  const int64_t live = live_bytes(), resident = resident_bytes();
  ASSERT_GT(resident, 0);
  train(7'000);
  EXPECT_EQ(live_bytes(), live);
  EXPECT_LT(resident_bytes() - resident, 1 << 20);  // 150 bytes a step.
  EXPECT_LT(step(64).item<double>(), 0.01);
}

}  // namespace
}  // namespace tandem::test
