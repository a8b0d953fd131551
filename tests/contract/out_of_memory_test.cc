// What happens when the process may take no more memory, as under `ulimit -v`.
#include <omp.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>

#include "tests/contract/both_modes.h"

namespace tandem::test {
namespace {

TANDEM_IN_BOTH_MODES(OutOfMemory);

constexpr int64_t kMiB = 1 << 20;

// Whether `action` raises an OutOfMemoryError, given only `spare` bytes to map.
testing::AssertionResult runs_out(int64_t spare,
                                  const std::function<void()>& action) {
  class Cap {
   public:
    explicit Cap(int64_t spare) {
      getrlimit(RLIMIT_AS, &before_);
      limit(0);
      try {  // Failing empties the allocator's cache.
        ones({256 * kMiB});
      } catch (const Error&) {
        limit(spare);
      }
    }
    Cap(const Cap&) = delete;
    Cap& operator=(const Cap&) = delete;
    ~Cap() { setrlimit(RLIMIT_AS, &before_); }

   private:
    void limit(int64_t spare) const {
      int64_t pages = 0;
      std::ifstream("/proc/self/statm") >> pages;
      const rlimit cap{
          static_cast<rlim_t>(pages * getpagesize() + spare + kMiB),
          before_.rlim_max};
      setrlimit(RLIMIT_AS, &cap);
    }

    rlimit before_{};
  };
  return raises(
      [&] {
        const Cap cap(spare);
        try {
          action();
        } catch (const OutOfMemoryError&) {
          throw;
        } catch (const Error& error) {
          ADD_FAILURE() << "another kind of error: " << error.what();
        }
      },
      {"out of memory"});
}

TEST_P(OutOfMemory, ATeamOfThreadsThatCannotStartIsAnError) {
  const Tensor x = ones({kMiB});
  const auto add = wrap([&] { x.add_(1); });
  const int threads = omp_get_max_threads();
  omp_set_num_threads(512);
  EXPECT_TRUE(runs_out(16 * kMiB, add));
  omp_set_num_threads(threads);
  add();
  EXPECT_TRUE(holds(x.amax(), {2}));
}

TEST_P(OutOfMemory, AnOptimizerStepLeavesAStateThatLoadsAndGoesOn) {
  const TensorOptions leaf{.requires_grad = true};
  const Tensors weights{ones({2}, leaf), ones({8 * kMiB}, leaf),
                        ones({2}, leaf)};
  for (const Tensor& weight : weights) {
    weight.set_grad(ones_like(weight));
  }
  optim::Adam optimizer(weights, {.lr = 0.25});
  const auto step = wrap([&] { optimizer.step(); });
  EXPECT_TRUE(runs_out(40 * kMiB, step));  // Room for one of its averages.
  EXPECT_TRUE(holds(weights[1].amin(), {1}));
  EXPECT_TRUE(holds(optimizer.state_dict().at("state.1.step"), {0}));
  optimizer.load_state_dict(optimizer.state_dict());

  // With a constant gradient, each of Adam's steps is as long as its rate.
  step();
  const StateDict state = optimizer.state_dict();
  for (size_t i = 0; i < weights.size(); ++i) {
    const auto steps =
        state.at("state." + std::to_string(i) + ".step").item<double>();
    EXPECT_GE(steps, 1);
    EXPECT_TRUE(holds(weights[i].amax(), {1 - 0.25 * steps}));
  }
}

TEST_P(OutOfMemory, OnTheHostIsAnError) {
  const Tensor x = ones({16 * kMiB}), mask = x > 0;
  for (const std::function<void()>& action : std::vector<std::function<void()>>{
           [&] { x.to_vector<float>(); },
           [&] { x.to_vector<bool>(); },
           [&] { x[mask]; },
           [&] { x.index_put_({mask}, x); },
           [&] { x.unbind(); },
           [&] { x.split(1); },
       }) {
    EXPECT_TRUE(runs_out(8 * kMiB, wrap(action)));
  }
  EXPECT_TRUE(holds(wrap([&] { return x.amin(); })(), {1}));
}

TEST_P(OutOfMemory, ATapeThatFillsTheHeapIsAnErrorAndIsFreed) {
  const Tensor x = leaf({1}), count = constant({0});
  const auto grow = wrap([&](int64_t length) {
    count.add_(1);
    Tensor y = x;
    for (int64_t i = 0; i < length; ++i) {
      y = y * 1;
    }
    y.backward();
  });
  grow(1);
  for (const int64_t spare : {1, 3, 8}) {
    EXPECT_TRUE(runs_out(spare * kMiB, [&] { grow(INT64_MAX); }));
  }
  grow(1);
  EXPECT_TRUE(holds(x.grad(), {2}));
  EXPECT_GE(count.item<int>(), 2);
  expected_breaks = wrap.stats().graph_breaks;  // For the budget of ops.
}

}  // namespace
}  // namespace tandem::test
