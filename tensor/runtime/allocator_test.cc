#include "tensor/runtime/allocator.h"

#include <bit>
#include <cstdlib>
#include <random>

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

// A device whose memory is only addresses.
class Card {
 public:
  static constexpr int64_t kMiB = 1 << 20;

  explicit Card(int64_t mebibytes) : room_(mebibytes * kMiB) {}

  MemorySource source() {
    return {[this](int64_t bytes) -> void* {
              if (bytes > room_) {
                return nullptr;
              }
              room_ -= bytes;
              // Neighbours, as a driver's blocks may be.
              return std::bit_cast<void*>(std::exchange(next_, next_ + bytes));
            },
            [this](void*, int64_t bytes) {
              room_ += bytes;
              ++frees;
            },
            /*on_host=*/false};
  }

  int frees = 0;

 private:
  int64_t room_;
  int64_t next_ = kMiB;
};

TEST(Allocator, ADeviceSplitsAndJoinsLargeBlocksAndFreesNone) {
  Card card(100);
  Allocator allocator(card.source(), 0);
  const std::byte* whole = Buffer(allocator, 96 * Card::kMiB).data();
  {
    const Buffer first(allocator, 30 * Card::kMiB);
    auto second = std::make_unique<Buffer>(allocator, 30 * Card::kMiB);
    const Buffer third(allocator, 30 * Card::kMiB);
    EXPECT_EQ(second->data(), whole + 30 * Card::kMiB);
    second = nullptr;
    // The smallest piece that fits, and not the first.
    EXPECT_EQ(Buffer(allocator, 5 * Card::kMiB).data(),
              whole + 90 * Card::kMiB);
  }
  EXPECT_EQ(Buffer(allocator, 96 * Card::kMiB).data(), whole);
  EXPECT_EQ(card.frees, 0);
}

TEST(Allocator, ASmallBlockStrandsNoLargeSegment) {
  Card card(200);
  Allocator allocator(card.source(), 0);
  std::unique_ptr<Buffer> small;
  {
    const Buffer medium(allocator, 10 * Card::kMiB);
    const std::byte* large = Buffer(allocator, 100 * Card::kMiB).data();
    EXPECT_NE(Buffer(allocator, 4 * Card::kMiB).data(), large);
    small = std::make_unique<Buffer>(allocator, 8 * Card::kMiB);
    ASSERT_EQ(small->data(), large);
  }
  // Once one is in use, it is filled first, and the others stay free to go.
  const Buffer next(allocator, 10 * Card::kMiB);
  EXPECT_EQ(next.data(), small->data() + small->bytes());
  EXPECT_NO_THROW(Buffer(allocator, 100 * Card::kMiB));
}

TEST(Allocator, ABlockNeverSpansTwoSegments) {
  Card card(100);
  Allocator allocator(card.source(), 0);
  const Buffer kept(allocator, 10 * Card::kMiB);
  {
    const Buffer first(allocator, 40 * Card::kMiB);
    const Buffer second(allocator, 40 * Card::kMiB);
  }
  const Buffer both(allocator, 80 * Card::kMiB);
  EXPECT_EQ(card.frees, 2);
  EXPECT_THROW(Buffer(allocator, 11 * Card::kMiB), OutOfMemoryError);
}

TEST(Allocator, LargeBlocksNeverOverlap) {
  Card card(4000);
  Allocator allocator(card.source(), 0);
  std::mt19937 rng(0);
  std::array<std::unique_ptr<Buffer>, 40> held;
  for (int turn = 0; turn < 2000; ++turn) {
    allocator.set_aside(turn % 3 * 20 * Card::kMiB);
    auto& replaced = held[rng() % held.size()];
    replaced = nullptr;
    auto made = std::make_unique<Buffer>(allocator, rng() % (40 * Card::kMiB));
    for (const auto& other : held) {
      ASSERT_TRUE(other == nullptr ||
                  other->data() + other->bytes() <= made->data() ||
                  made->data() + made->bytes() <= other->data());
    }
    replaced = std::move(made);
  }
  held = {};
  EXPECT_NO_THROW(Buffer(allocator, 4000 * Card::kMiB));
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

// Each step holds ten blocks of its own length, and ten of four times that.
TEST(Allocator, StepsOfChangingLengthShareOneSetOfBlocks) {
  int64_t held = 0, allocations = 0;
  Allocator allocator({[&](int64_t bytes) {
                         held += bytes;
                         ++allocations;
                         return std::malloc(bytes);
                       },
                       [&](void* block, int64_t bytes) {
                         held -= bytes;
                         std::free(block);
                       }},
                      /*min_cache_bytes=*/1 << 30);
  const auto run_steps = [&] {
    for (const int64_t length : {70, 90, 80, 110, 128, 75, 100, 120}) {
      std::list<Buffer> live;
      for (int64_t i = 0; i < 20; ++i) {
        live.emplace_back(allocator, length << (10 + i % 2 * 2));
      }
    }
  };
  run_steps();
  EXPECT_EQ(held, allocator.stats().peak_bytes);
  const int64_t before = allocations;
  run_steps();
  EXPECT_EQ(allocations, before);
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
