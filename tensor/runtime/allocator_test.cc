#include "tensor/runtime/allocator.h"

#include <cstdlib>

#include "gtest/gtest.h"
#include "tensor/error.h"

namespace tandem::internal {
namespace {

// A device with 4 KiB of memory.
constexpr int64_t kCapacity = 4096;
int64_t taken = 0;
int requests = 0;

void* take(int64_t bytes) {
  ++requests;
  if (taken + bytes > kCapacity) {
    return nullptr;
  }
  taken += bytes;
  return std::malloc(bytes);
}

void give_back(void* block, int64_t bytes) {
  taken -= bytes;
  std::free(block);
}

TEST(Allocator, ReusesABlockForANearbySize) {
  Allocator allocator({take, give_back}, kCapacity);
  const void* first = Buffer(allocator, 1000).data();
  const int before = requests;
  EXPECT_EQ(Buffer(allocator, 1010).data(), first);
  EXPECT_EQ(requests, before);
}

TEST(Allocator, BlocksSetAsideWaitButNotPastTheBudgetOrTheCapacity) {
  Allocator allocator({take, give_back}, kCapacity);
  const auto address = [&] { return Buffer(allocator, 1024).data(); };
  allocator.set_aside(1024);
  const void* first = address();
  const void* second = address();
  EXPECT_NE(second, first);
  EXPECT_EQ(address(), second);
  allocator.set_aside(kCapacity);
  EXPECT_EQ(address(), first);
  EXPECT_EQ(allocator.stats().live_bytes, 0);
  EXPECT_NO_THROW(Buffer(allocator, kCapacity));
}

TEST(Allocator, GivesADeviceTheSameAddressesWhateverTheOrderOfRelease) {
  Allocator allocator({take, give_back, /*on_host=*/false}, kCapacity);
  const auto lowest_after = [&](bool first_goes_first) {
    auto first = std::make_unique<Buffer>(allocator, 64);
    auto second = std::make_unique<Buffer>(allocator, 64);
    (first_goes_first ? first : second) = nullptr;
    first = nullptr;
    second = nullptr;
    return Buffer(allocator, 64).data();
  };
  EXPECT_EQ(lowest_after(true), lowest_after(false));
}

TEST(Allocator, CountsLiveBytesAndNotTheCache) {
  Allocator allocator({take, give_back}, kCapacity);
  const Buffer kept(allocator, 100);
  {
    const Buffer dropped(allocator, 900);
  }
  EXPECT_EQ(allocator.stats().live_bytes, 100);
  EXPECT_EQ(allocator.stats().peak_bytes, 1000);
  allocator.reset_peak();
  EXPECT_EQ(allocator.stats().peak_bytes, 100);
}

TEST(Allocator, BoundsItsCache) {
  Allocator allocator({take, give_back}, 1024);
  for (int64_t bytes = 64; bytes <= 512; bytes += 64) {
    const Buffer buffer(allocator, bytes);
  }
  EXPECT_EQ(taken, 448 + 512);
}

TEST(Allocator, EmptiesItsCacheBeforeGivingUp) {
  Allocator allocator({take, give_back}, kCapacity);
  {
    const Buffer cached(allocator, 2048);
  }
  const Buffer large(allocator, 3072);
  EXPECT_EQ(taken, 3072);
  EXPECT_THROW(Buffer(allocator, 2048), Error);
  EXPECT_EQ(allocator.stats().live_bytes, 3072);
}

}  // namespace
}  // namespace tandem::internal
