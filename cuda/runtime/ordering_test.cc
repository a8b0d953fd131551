#include <bitset>
#include <random>

#include "cuda/runtime/launch.h"
#include "gtest/gtest.h"

namespace tandem::internal::cuda {
namespace {

// Block n holds the addresses from 100 n + 1.
const void* at(CUdeviceptr block, CUdeviceptr offset = 1) {
  return pointer_to(100 * block + offset);
}
const void* block_of(const void* address) {
  return at(address_of(address) / 100);
}

Predecessors hazards_of(const std::vector<Footprint>& footprints) {
  std::vector<Launch> launches;
  launches.reserve(footprints.size());
  for (const Footprint& footprint : footprints) {
    launches.emplace_back(KernelLaunch{.footprint = footprint});
  }
  return find_hazards(launches, block_of);
}

TEST(Ordering, ReadersOverlapAndAWriterWaitsForThemAll) {
  const Predecessors hazards = hazards_of({{written(at(0))},
                                           {{at(0)}, written(at(1))},
                                           {{at(0, 50)}, written(at(2))},
                                           {{at(0)}, written(at(0))},
                                           {written(at(3))}});
  EXPECT_EQ(Ordering(hazards, 4).edges(),
            Predecessors({{}, {0}, {0}, {2, 1}, {}}));
  EXPECT_EQ(Ordering(hazards, 1).edges(),
            Predecessors({{}, {0}, {0, 1}, {2}, {3}}));
}

TEST(Ordering, OtherAddressesMayNeedOtherEdges) {
  const Ordering apart(hazards_of({{written(at(0))}, {written(at(1))}}), 4);
  EXPECT_TRUE(apart.implies(hazards_of({{written(at(5))}, {{at(6)}}})));
  EXPECT_FALSE(apart.implies(hazards_of({{written(at(5))}, {{at(5, 9)}}})));
}

bool conflict(const Footprint& a, const Footprint& b) {
  for (const Touch& x : a) {
    for (const Touch& y : b) {
      if (block_of(x.address) == block_of(y.address) &&
          (x.writes || y.writes)) {
        return true;
      }
    }
  }
  return a.empty() || b.empty();
}

TEST(Ordering, APathJoinsEveryPairThatConflicts) {
  constexpr size_t kLaunches = 60;
  std::mt19937 rng(0);
  for (int trial = 0; trial < 100; ++trial) {
    std::vector<Footprint> footprints(kLaunches);
    for (Footprint& footprint : footprints) {
      footprint.resize(rng() % 30 == 0 ? 0 : 1 + rng() % 3);
      for (Touch& touch : footprint) {
        touch = {at(rng() % (2 + trial), 1 + rng() % 9), rng() % 3 == 0};
      }
    }
    const Ordering ordering(hazards_of(footprints), 1 + trial % 32);
    std::vector<std::bitset<kLaunches>> ancestors(kLaunches);
    for (size_t i = 0; i < kLaunches; ++i) {
      for (int j : ordering.edges()[i]) {
        ancestors[i] |= ancestors[j];
        ancestors[i].set(j);
      }
      for (size_t j = 0; j < i; ++j) {
        ASSERT_TRUE(ancestors[i][j] || !conflict(footprints[i], footprints[j]))
            << "trial " << trial << ": " << j << " and " << i;
      }
    }
  }
}

}  // namespace
}  // namespace tandem::internal::cuda
