#include "benchmarks/real_size.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "gtest/gtest.h"
#include "tandem.h"

namespace tandem::benchmarks {
namespace {

int64_t count_parameters(const nn::Module& net) {
  int64_t count = 0;
  for (const Tensor& parameter : net.parameters()) {
    count += parameter.numel();
  }
  return count;
}

// The counts are those of peers/real_size.py.
TEST(RealSize, Gpt2HasATiedHeadAndStartsNearChance) {
  const nn::Sequential net = make_gpt2();
  EXPECT_EQ(count_parameters(net), 124'439'808);
  const Tensor loss = nn::cross_entropy(
      net(randint(50257, {1, 8})).flatten(0, 1), randint(50257, {8}));
  EXPECT_NEAR(loss.item<float>(), std::log(50257), 1);
}

TEST(RealSize, TheConvolutionalNetworksHaveTheirTwinsParameters) {
  EXPECT_EQ(count_parameters(make_resnet50()), 25'557'032);
  EXPECT_EQ(count_parameters(make_dcgan64_generator()), 3'576'704);
  EXPECT_EQ(count_parameters(make_dcgan64_discriminator()), 2'765'568);
}

TEST(RealSize, TheConvolutionalStepsLearnOnTheCpu) {
  for (const auto make : {resnet50, dcgan64}) {
    const Step step = make(Device::cpu(), 1);
    const auto first = step()[0].item<float>();
    EXPECT_LT(step()[0].item<float>(), first);
  }
}

TEST(RealSize, NoneIsAmongTheOrdinaryWorkloads) {
  for (const RealSizeWorkload& real : kRealSizeWorkloads) {
    EXPECT_EQ(std::ranges::count(workloads(), real.name, &Workload::name), 0);
  }
}

}  // namespace
}  // namespace tandem::benchmarks
