// What an op costs apart from its arithmetic: dispatching it eagerly, recording
// it, and compiling it. Each reports ops a second, which stays level as the
// program grows if the cost is linear.
#include <chrono>
#include <cstdint>

#include "benchmark/benchmark.h"
#include "tandem.h"

namespace tandem::benchmarks {
namespace {

// A recurrent loop on tiny tensors and its backward pass, with everything that
// the passes work on: routines, reductions, broadcasts and gradient sums.
class Loop {
 public:
  explicit Loop(int64_t ops) : iterations_(ops / kOpsPerIteration) {}

  void operator()() const {
    weight_.set_grad(Tensor());
    Tensor x = input_;
    for (int64_t i = 0; i < iterations_; ++i) {
      x = (x.matmul(weight_) * 0.5 + 1).tanh();
      x = x - x.mean(1, true);
    }
    x.sum().backward();
  }

 private:
  static constexpr int64_t kOpsPerIteration = 18;

  int64_t iterations_;
  Tensor input_ = randn({4, 4});
  Tensor weight_ = randn({4, 4}, {.requires_grad = true});
};

void report_ops(benchmark::State& state, const Loop& loop) {
  auto compiled = compile(loop);
  compiled();
  const int64_t ops = compiled.stats().recorded_ops;
  state.counters["ops"] = static_cast<double>(ops);
  state.SetItemsProcessed(state.iterations() * ops);
}

void eager(benchmark::State& state) {
  const Loop loop(state.range());
  for ([[maybe_unused]] auto iteration : state) {
    loop();
  }
  report_ops(state, loop);
}

void cached_call(benchmark::State& state) {
  const Loop loop(state.range());
  auto compiled = compile(loop);
  compiled();
  for ([[maybe_unused]] auto iteration : state) {
    compiled();
  }
  report_ops(state, loop);
}

void first_call(benchmark::State& state) {
  const Loop loop(state.range());
  for ([[maybe_unused]] auto iteration : state) {
    compile(loop)();
  }
  report_ops(state, loop);
}

// Only the backward pass through a region of a thousand small ops. With an
// argument of 1, the region is compiled.
void backward_pass(benchmark::State& state) {
  const Tensor input = randn({16});
  const Tensor weight = randn({16}, {.requires_grad = true});
  auto region = compile(
      [&] {
        Tensor x = input;
        for (int i = 0; i < 250; ++i) {
          x = (x * weight + 1).tanh() * 0.5;
        }
        return x.sum();
      },
      {.enabled = state.range() != 0});
  region().backward();
  for ([[maybe_unused]] auto iteration : state) {
    weight.set_grad(Tensor());
    const Tensor loss = region();
    const auto start = std::chrono::steady_clock::now();
    loss.backward();
    state.SetIterationTime(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start)
            .count());
  }
}

// Steps of attention over a cache that grows, so that no plan
// repeats, from the making of the function on.
void growing_lengths(benchmark::State& state) {
  const Tensor keys = randn({1000, 32}), query = randn({1, 32});
  const auto attend = [&](int64_t length) {
    const Tensor cache = keys.narrow(0, 0, length);
    const Tensor weights =
        (matmul(query, cache.transpose(0, 1)) * 0.2).softmax(1);
    return (matmul(weights, cache) + query).tanh();
  };
  for ([[maybe_unused]] auto iteration : state) {
    auto step = compile(attend, {.enabled = state.range(0) != 0});
    for (int64_t length = 1; length <= state.range(1); ++length) {
      step(length);
    }
  }
}

// Discounted returns, each row written from the next. With an argument of 1,
// they are compiled.
void partial_writes(benchmark::State& state) {
  constexpr int64_t kSteps = 2000;
  const Tensor rewards = rand({kSteps, 1024}),
               returns = zeros({kSteps + 1, 1024});
  auto discount = compile(
      [&] {
        for (int64_t t = kSteps; t-- > 0;) {
          returns[t].copy_(rewards[t] + 0.99 * returns[t + 1]);
        }
      },
      {.enabled = state.range() != 0});
  discount();
  for ([[maybe_unused]] auto iteration : state) {
    discount();
  }
}

void at_each_size(benchmark::Benchmark* benchmark) {
  benchmark->Arg(2'000)
      ->Arg(6'000)
      ->Arg(20'000)
      ->Unit(benchmark::kMillisecond)
      ->UseRealTime();
}

BENCHMARK(eager)->Apply(at_each_size);
BENCHMARK(cached_call)->Apply(at_each_size);
BENCHMARK(first_call)->Apply(at_each_size);
BENCHMARK(backward_pass)
    ->Arg(0)
    ->Arg(1)
    ->UseManualTime()
    ->Unit(benchmark::kMicrosecond);
BENCHMARK(partial_writes)
    ->Arg(0)
    ->Arg(1)
    ->UseRealTime()
    ->Unit(benchmark::kMillisecond);
BENCHMARK(growing_lengths)
    ->ArgsProduct({{0, 1}, {100, 1000}})
    ->UseRealTime()
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace tandem::benchmarks

BENCHMARK_MAIN();
