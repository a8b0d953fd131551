// A short, blind run of each fuzz target. tools/fuzz makes long, guided ones.
#include "nn/io/fuzz/targets.h"

#include <random>

#include "gtest/gtest.h"

namespace tandem::test {
namespace {

TEST(FuzzTargets, LoadTheirSeedsAndSurviveDamageToThem) {
  std::mt19937 rng(0);
  for (const auto& [name, target] : fuzz_targets()) {
    int refused = 0;
    for (const std::string& seed : target.seeds) {
      EXPECT_TRUE(target.run(seed)) << name;
      for (int trial = 0; trial < 200; ++trial) {
        std::string bytes = seed;
        bytes[rng() % bytes.size()] = static_cast<char>(rng());
        refused += target.run(bytes) ? 0 : 1;
      }
    }
    EXPECT_GT(refused, 0) << name;
  }
}

}  // namespace
}  // namespace tandem::test
