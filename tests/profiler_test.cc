#include <nlohmann/json.hpp>
#include <thread>

#include "gmock/gmock.h"
#include "tandem.h"
#include "tensor/runtime/timeline.h"

namespace tandem::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

TEST(Profiler, CountsEachKernelsWorkInBothModes) {
  const Tensor a = ones({3, 5}), b = ones({5, 7}), images = ones({2, 3, 6, 6}),
               filter = ones({4, 3, 3, 3});
  const auto f = [&] { return (matmul(a, b) * 2).exp().sum(); };
  const Profiler profiler;
  f();
  compile(f)();
  nn::conv2d(images, filter);
  std::thread([&] { a.sin(); }).join();

  const auto& totals = internal::Timeline::current()->totals();
  const auto expect_total = [&](const char* name, int64_t launches,
                                double flops, double bytes) {
    SCOPED_TRACE(name);
    ASSERT_TRUE(totals.contains(name)) << profiler.table();
    EXPECT_EQ(totals.at(name).launches, launches);
    EXPECT_EQ(totals.at(name).flops, launches * flops);
    EXPECT_EQ(totals.at(name).bytes, launches * bytes);
  };
  expect_total("matmul [1, 3, 5] [1, 5, 7]", 2, 2 * 3 * 5 * 7,
               4 * (15 + 35 + 21));
  expect_total("[21] exp", 1, 21, 8 * 21);
  expect_total("[21] mul exp sum", 1, 3 * 21, 4 * 22);
  expect_total("conv [2, 3, 6, 6] [4, 3, 3, 3]", 1, 2 * 128 * 27,
               4 * (216 + 108 + 128));
  EXPECT_THAT(profiler.table(), ContainsRegex("% +2 [ .0-9]+matmul"));
  EXPECT_THAT(profiler.table(), Not(HasSubstr("sin")));
}

TEST(Profiler, WritesATraceOfLaunchesInOrder) {
  const Tensor x = ones({4});
  const Profiler profiler;
  EXPECT_TRUE(
      nlohmann::json::parse(profiler.chrome_trace())["traceEvents"].empty());
  x.exp().log();
  const auto events =
      nlohmann::json::parse(profiler.chrome_trace())["traceEvents"];
  ASSERT_EQ(events.size(), 2);
  EXPECT_EQ(events[0]["name"], "[4] exp");
  EXPECT_EQ(events[1]["ph"], "X");
  EXPECT_LE(events[0]["ts"].get<double>() + events[0]["dur"].get<double>(),
            events[1]["ts"].get<double>());
}

TEST(Profiler, MayEndBeforeALaterOne) {
  auto first = std::make_unique<Profiler>();
  const Profiler second;
  first = nullptr;
  ones({4});
  EXPECT_THAT(second.table(), HasSubstr("[4] copy"));
}

}  // namespace
}  // namespace tandem::test
