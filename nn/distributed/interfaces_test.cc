#include "nn/distributed/interfaces.h"

#include "gtest/gtest.h"

namespace tandem::internal {
namespace {

using Names = std::vector<std::string>;

// 10.0.`subnet`.`host`/24
Interface on(const char* name, uint32_t subnet, uint32_t host) {
  return {name, 10 << 24 | subnet << 8 | host, 0xffffff00};
}

TEST(UsableInterfaces, LeaveOutAnAddressThatAnotherHostHas) {
  EXPECT_EQ(usable_interfaces({on("bridge", 1, 1), on("eth", 2, 1)},
                              {{on("", 1, 1), on("", 2, 2)}}),
            Names{"eth"});
}

TEST(UsableInterfaces, AreThoseOnSubnetsThatAllHostsAreOn) {
  EXPECT_EQ(
      usable_interfaces({on("some", 1, 1), on("slow", 2, 1), on("fast", 3, 1)},
                        {{on("", 1, 2), on("", 2, 2), on("", 3, 2)},
                         {on("", 2, 3), on("", 3, 3)}}),
      (Names{"slow", "fast"}));
}

TEST(UsableInterfaces, MayLeadThroughARouter) {
  EXPECT_EQ(usable_interfaces({on("bridge", 1, 1), on("eth", 2, 1)},
                              {{on("", 1, 1), on("", 3, 1)}}),
            Names{"eth"});
}

}  // namespace
}  // namespace tandem::internal
