// Generated code, oneDNN's and Tandem's own, takes bounded memory, and survives
// running out of it.
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <functional>

#include "gtest/gtest.h"
#include "tandem.h"
#include "tests/cpu/teams.h"

namespace tandem::test {
namespace {

constexpr int64_t kMiB = 1 << 20;

struct Memory {
  Memory() {
    std::ifstream("/proc/self/statm") >> mapped >> resident;
    mapped *= getpagesize();
    resident *= getpagesize();
  }

  int64_t mapped = 0, resident = 0;
};

// Runs `work` for the first time with little room, in a child for each limit,
// and then again without one.
void expect_recovery(const std::function<Tensor()>& work, double expected) {
  for (int64_t room = 0; room < 100 * kMiB;
       room += room < 4 * kMiB ? 200'000 : 6 * kMiB) {
    EXPECT_TRUE(passes_in_a_child([&] {
      rlimit before{};
      getrlimit(RLIMIT_AS, &before);
      const rlimit cap{static_cast<rlim_t>(Memory().mapped + room),
                       before.rlim_max};
      setrlimit(RLIMIT_AS, &cap);
      try {
        work();
      } catch (const OutOfMemoryError&) {  // NOLINT(bugprone-empty-catch)
      }
      setrlimit(RLIMIT_AS, &before);
      return (work() == expected).all().item<bool>();
    })) << room
        << " bytes of room";
  }
}

TEST(CodeMemory, AConvolutionByOneDnnRecoversFromRunningOut) {
  for (const int threads : {1, 2}) {
    set_num_threads(threads);
    const Tensor x = ones({2, 20, 21, 21}).requires_grad_();
    const Tensor w = ones({16, 20, 3, 3}).requires_grad_();
    const auto conv = [&] { return nn::conv2d(x, w, {}, {.stride = 3}); };
    expect_recovery(conv, 180);
    expect_recovery([&] { return grad({conv().sum()}, {x})[0]; }, 16);
    expect_recovery([&] { return grad({conv().sum()}, {w})[0]; }, 98);
  }
}

// That is oneDNN's where the processor has AMX.
TEST(CodeMemory, ABFloat16MatmulRecoversFromRunningOut) {
  set_num_threads(1);
  const Tensor a = ones({256, 256}).to(DType::kBFloat16);
  expect_recovery([&] { return matmul(a, a); }, 256);
}

TEST(CodeMemory, AGeneratedLoopRecoversFromRunningOut) {
  set_num_threads(1);
  const Tensor x = full({4096}, 2.0);
  auto fused = compile([&] { return (x * x + x).relu() * x - x; });
  expect_recovery([&] { return fused(); }, 10);
}

void expect_bounded(int64_t shapes, const std::function<void(int64_t)>& work) {
  set_num_threads(1);
  const Memory start;
  for (int64_t shape = shapes; shape > 0; --shape) {
    work(shape);
  }
  EXPECT_LT(Memory().resident - start.resident, 256 * kMiB);
}

TEST(CodeMemory, ManyShapesOfBFloat16MatmulsKeepLittle) {
  const Tensor w = ones({64, 64}).to(DType::kBFloat16);
  const Tensor x = ones({3000, 64}).to(DType::kBFloat16);
  expect_bounded(1500,
                 [&](int64_t rows) { matmul(x.narrow(0, 0, 1024 + rows), w); });
}

// Each keeps a primitive of oneDNN's, with its generated code.
TEST(CodeMemory, ManyShapesOfConvolutionsKeepLittle) {
  const Tensor w = ones({5, 16, 7, 7});
  expect_bounded(400, [&](int64_t shape) {
    nn::conv_transpose2d(ones({8, 5, 15 + shape / 20, 14 + shape % 20}), w, {},
                         {.stride = 2});
  });
}

}  // namespace
}  // namespace tandem::test
