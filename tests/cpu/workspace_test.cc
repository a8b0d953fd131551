// Many threads reduce to the same values as one, in about the same memory.
#include <random>

#include "tests/contract/both_modes.h"
#include "tests/cpu/teams.h"

namespace tandem::test {
namespace {

constexpr int64_t kSpareBytes = 256 << 10;

struct Outcome {
  Tensors results;
  int64_t peak_bytes;  // Beyond what was live before.
};

Outcome on_threads(int threads, const std::function<Tensors(T)>& f, T x) {
  Outcome outcome;
  run_with({threads}, [&] {
    const int64_t before = live_bytes();
    reset_peak_memory();
    outcome.results = f(x);
    outcome.peak_bytes = memory_stats().peak_bytes - before;
  });
  return outcome;
}

void expect_like_one_thread(const std::function<Tensors(T)>& f, T x,
                            std::initializer_list<int> thread_counts) {
  const Outcome one = on_threads(1, f, x);
  for (int threads : thread_counts) {
    SCOPED_TRACE(testing::Message() << threads << " threads on " << x.shape());
    const Outcome many = on_threads(threads, f, x);
    EXPECT_LE(many.peak_bytes,
              one.peak_bytes + std::max(kSpareBytes, one.peak_bytes / 8));
    for (size_t i = 0; i < one.results.size(); ++i) {
      EXPECT_EQ((many.results[i] != one.results[i]).sum().item<int64_t>(), 0);
    }
  }
}

// Their sums are exact in any order.
Tensor integers(const Shape& shape) {
  return (randn(shape) * 9).to(DType::kInt64).to(DType::kFloat32);
}

TANDEM_IN_BOTH_MODES(ManyThreads);

TEST_P(ManyThreads, Softmax) {
  expect_like_one_thread(wrap([](T x) { return Tensors{x.softmax(1)}; }),
                         rand({16, 2, 512, 512}), {2, 64});
}

// Compiled, these are one kernel, and no loop is kept by both.
TEST_P(ManyThreads, SumsOfRowsAndOfColumns) {
  auto sums = wrap([](T x) {
    const Tensor y = x * 2;
    return Tensors{y.sum(0), y.sum(1)};
  });
  for (const Shape& shape : {Shape{40, 50'000}, {50'000, 40}, {1500, 1500}}) {
    expect_like_one_thread(sums, integers(shape), {2, 7, 64});
  }
}

TEST_P(ManyThreads, RandomReductions) {
  std::mt19937 rng(0);
  for (int trial = 0; trial < 24; ++trial) {
    Shape shape = Shape::filled(2 + trial % 4, 1);
    for (int64_t size = 1; size < 500'000;) {
      int64_t& side = shape[rng() % shape.size()];
      size /= side;
      side = side * 2 + static_cast<int64_t>(rng() % 2);
      size *= side;
    }
    const auto dim = [&] { return static_cast<int64_t>(rng() % shape.size()); };
    const int64_t first = dim();
    const int64_t second = dim();
    const Dims both = first == second ? Dims{first} : Dims{first, second};
    auto reduce = wrap([&](T x) {
      return Tensors{x.sum(first), x.amax(both), (x > 0).sum(second)};
    });
    const Tensor x = integers(shape);
    expect_like_one_thread(reduce, trial % 3 == 0 ? x.transpose(0, -1) : x,
                           {3, 16});
  }
}

// Threads that each summed a whole gradient would take 16 times its size.
TEST_P(ManyThreads, WeightGradientsOfConvolutions) {
  for (const auto& [dtype, channels, side] :
       {std::tuple{DType::kFloat32, 256, 6}, {DType::kFloat64, 96, 2}}) {
    const Tensor w = randn({channels, channels, 3, 3}).to(dtype);
    auto gradient = wrap([&](T x) {
      const Tensor leaf = w.detach().requires_grad_();
      return grad({nn::conv2d(x, leaf, {}, {.padding = 1}).sum()}, {leaf});
    });
    const Tensor x = randn({16, channels, side, side}).to(dtype);
    const Outcome two = on_threads(2, gradient, x);
    const Outcome many = on_threads(16, gradient, x);
    EXPECT_LE(many.peak_bytes, 3 * two.peak_bytes) << dtype;
    const Tensor off = (many.results[0] - two.results[0]).norm();
    EXPECT_LT((off / two.results[0].norm()).item<double>(), 2e-5);
  }
}

}  // namespace
}  // namespace tandem::test
