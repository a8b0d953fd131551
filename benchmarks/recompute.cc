// What recompute() on each block saves and costs, in a forward and backward
// pass of a 12-layer GPT. The memory is the peak above the weights, so it
// includes their gradients. Passes with and without it take turns, and the time
// is the median of the pairs' ratios.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

#include "benchmarks/gpt.h"
#include "tandem.h"

namespace tandem::benchmarks {
namespace {

constexpr GptSizes kSizes{.batch = 8, .length = 256, .layers = 12};
constexpr int kPairs = 21;

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

void measure(bool compiled) {
  const nn::Sequential gpt = make_gpt(kSizes);
  const Tensor text = randint(kSizes.vocabulary, {kSizes.batch, kSizes.length});
  auto pass = compile(
      [&](bool recomputes) { return gpt_gradients(gpt, text, recomputes); },
      {.enabled = compiled});
  const auto mebibytes = [&](bool recomputes) {
    pass(recomputes);  // Compiles it.
    return peak_bytes_of([&] { pass(recomputes); }) / 0x1p20;
  };
  const auto milliseconds = [&](bool recomputes) {
    using Clock = std::chrono::steady_clock;
    const Clock::time_point start = Clock::now();
    pass(recomputes);
    return std::chrono::duration<double, std::milli>(Clock::now() - start)
        .count();
  };
  const double stored = mebibytes(false), recomputed = mebibytes(true);
  std::vector<double> times, ratios;
  for (int pair = 0; pair < kPairs; ++pair) {
    const bool recomputes_first = pair % 2 == 0;
    const double first = milliseconds(recomputes_first);
    const double second = milliseconds(!recomputes_first);
    times.push_back(recomputes_first ? second : first);
    ratios.push_back(recomputes_first ? first / second : second / first);
  }
  std::printf("| %s | %.0f | %.2f× | %.0f | %.2f× |\n",
              compiled ? "Compiled" : "Eager", stored, recomputed / stored,
              median(times), median(ratios));
}

}  // namespace
}  // namespace tandem::benchmarks

int main() {
  std::puts(
      "| Mode | Memory, MiB | With recompute | Time, ms | With recompute "
      "|\n|---|---|---|---|---|");
  tandem::benchmarks::measure(/*compiled=*/false);
  tandem::benchmarks::measure(/*compiled=*/true);
}
