// A process may fork while its other threads run ops.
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

}  // namespace
}  // namespace tandem::test
