// A model that fills most of the card, as people's do.
#include <cmath>
#include <iostream>

#include "benchmarks/real_size.h"
#include "tests/cuda/checks/device.h"

namespace tandem::test {
namespace {

using FullCard = OnGpu;

auto compiled_gpt2(int64_t batch) {
  return compile([step = benchmarks::gpt2(kGpu, batch)] {
    const AutocastGuard autocast(DType::kBFloat16);
    return step()[0].detach();
  });
}

int64_t peak_of_gpt2(int64_t batch) {
  auto step = compiled_gpt2(batch);
  step();
  reset_peak_memory(kGpu);
  step();
  return memory_stats(kGpu).peak_bytes;
}

TEST_F(FullCard, Gpt2LearnsInAGraphAndFreesNothing) {
  const int64_t card = gpu().stream.properties().memory;
  if (card < int64_t{7} << 30) {
    GTEST_SKIP() << "it needs a card of 8 GB";
  }
  const int64_t small = peak_of_gpt2(4);
  const int64_t each = peak_of_gpt2(5) - small;
  const int64_t batch = 4 + (card * 85 / 100 - small) / each;
  cuda::empty_cache();

  auto step = compiled_gpt2(batch);
  const auto first = step().item<double>();
  for (int i = 0; i < 5; ++i) {
    step();
  }
  const auto before = gpu().stream.graph_counts();
  step();
  const auto last = step().item<double>();
  const auto after = gpu().stream.graph_counts();
  const int64_t peak = memory_stats(kGpu).peak_bytes;
  std::cout << "Batch " << batch << " fills " << peak * 100 / card
            << "% of the card. The loss goes from " << first << " to " << last
            << ".\n";
  EXPECT_GT(peak, card * 3 / 4);
  EXPECT_EQ(after.frees, before.frees);
  EXPECT_EQ(after.launches, before.launches + 2) << after.refusal;
  // Before it has learnt anything, it takes all tokens to be about as likely.
  EXPECT_NEAR(first, std::log(50257), 0.5);
  EXPECT_LT(last, first);
}

}  // namespace
}  // namespace tandem::test
