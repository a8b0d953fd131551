#include <chrono>
#include <cmath>
#include <ctime>
#include <thread>

#include "nn/distributed/tests/ranks.h"

namespace tandem::distributed {
namespace {

// What `rank` brings: small whole numbers, which every type holds.
Tensor numbers_of(int rank, int64_t count, DType dtype) {
  return ((arange(count) * (rank + 2) + rank) % 4).to(dtype);
}

Tensor numbers_of_all(int64_t count, DType dtype) {
  Tensors rows;
  for (int rank = 0; rank < world->size(); ++rank) {
    rows.push_back(numbers_of(rank, count, dtype));
  }
  return stack(rows);
}

TEST(Collectives, MatchReductionsOfAllRanksValuesInEveryType) {
  using enum DType;
  for (const DType dtype : {kBool, kUInt8, kInt8, kInt16, kInt32, kInt64,
                            kFloat16, kBFloat16, kFloat32, kFloat64}) {
    for (const int64_t count : {1, 2, 7}) {  // Some ranks' slices are empty.
      const Tensor all = numbers_of_all(count, dtype);
      const std::pair<ReduceOp, Tensor> truths[] = {
          {ReduceOp::kSum, all.sum(0).to(dtype)},
          {ReduceOp::kProduct, all.to(kFloat64).prod(0).to(dtype)},
          {ReduceOp::kMin, all.amin(0)},
          {ReduceOp::kMax, all.amax(0)}};
      for (const auto& [op, truth] : truths) {
        const Tensor own = numbers_of(world->rank(), count, dtype);
        world->all_reduce(own, op);
        EXPECT_TRUE(same({own}, {truth})) << dtype << static_cast<int>(op);
      }
      const Tensor own = numbers_of(world->rank(), count, dtype);
      const Tensor gathered = world->all_gather(own);
      EXPECT_EQ(gathered.shape(), all.shape());
      EXPECT_TRUE(same({gathered}, {all}));
      world->broadcast(own, 1);
      EXPECT_TRUE(same({own}, {all[1]}));
    }
  }
}

TEST(Collectives, TakeLongEmptyAndStridedTensors) {
  constexpr int64_t kLong = 2'000'003;
  const Tensor lengthy = numbers_of(world->rank(), kLong, DType::kFloat32);
  world->all_reduce(lengthy);
  EXPECT_TRUE(equal(lengthy, numbers_of_all(kLong, DType::kFloat32).sum(0)));

  world->all_reduce(zeros({0, 3}));
  EXPECT_EQ(world->all_gather(zeros({0})).shape(), (Shape{world->size(), 0}));

  // The ranks' layouts differ, and the other column must stay.
  const Tensor grid = tensor(std::vector{1.0, 2.0, 3.0, 4.0}, {2, 2});
  const Tensor own =
      world->rank() == 0 ? grid.clone() : grid.t().contiguous().t();
  world->all_reduce(own.select(1, 0));
  const double n = world->size();
  EXPECT_TRUE(holds(own, {n, 2, 3 * n, 4}));
}

TEST(Collectives, AHalfTypeIsSummedInFloat32) {
  EXPECT_TRUE(holds(world->average(full({3}, 60'000, {DType::kFloat16})),
                    {6e4, 6e4, 6e4}));
}

TEST(Collectives, AMaximumKeepsANaN) {
  const Tensor x = full({4}, world->rank() == 1 ? NAN : 1);
  world->all_reduce(x, ReduceOp::kMax);
  EXPECT_TRUE(holds(x, {NAN, NAN, NAN, NAN}));
}

TEST(Collectives, WorkInsideACompiledCall) {
  auto f = compile([](const Tensor& x) {
    const Tensor y = x * 2;
    world->all_reduce(y, ReduceOp::kMax);
    return world->all_gather(y + x).sum() + 1;
  });
  const double n = world->size();
  for (int call = 0; call < 2; ++call) {
    EXPECT_TRUE(holds(f(full({1}, world->rank() + 1.0)),
                      {2 * n * n + n * (n + 1) / 2 + 1}));
  }
}

TEST(Collectives, RefuseBadArgumentsAndGoOn) {
  EXPECT_TRUE(fails_with("floating-point type, not int64",
                         [] { world->all_reduce(arange(2), ReduceOp::kAvg); }));
  EXPECT_TRUE(fails_with("rank 9 is out of range",
                         [] { world->broadcast(ones({1}), 9); }));
  EXPECT_TRUE(fails_with("on meta", [] {
    world->all_reduce(ones({1}, {.device = Device::meta()}));
  }));
  EXPECT_TRUE(fails_with("timeout must be a positive number",
                         [] { World({.timeout = 0}); }));
  EXPECT_TRUE(world->any(world->rank() == 1));
  EXPECT_FALSE(world->any(false));
}

// A rank that spun would use all of the time that it waits.
TEST(Collectives, ABarrierWaitsForTheLastRankAndLeavesTheCoreIdle) {
  using Clock = std::chrono::steady_clock;
  const auto now = [] { return Clock::now().time_since_epoch().count(); };
  const std::clock_t before = std::clock();
  if (world->rank() == 1) {
    std::this_thread::sleep_for(std::chrono::seconds(1));
  }
  const int64_t came = now();
  world->barrier();
  const int64_t left = now();
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 5);
  EXPECT_GE(
      left,
      world->all_gather(tensor(std::vector{came}, {}))[1].item<int64_t>());
}

}  // namespace
}  // namespace tandem::distributed
