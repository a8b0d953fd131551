// Times each workload eagerly and compiled. Beside the mean time it reports:
//
//   median_ms  the median step, which is what the peers report
//   first_ms   the first step, which compiles and prepares kernels
//   peak_MB    the most memory that tensors and workspaces held
//   ops        primitives in a step, and so eager mode's kernels
//   kernels    launches in a compiled step
#include <algorithm>
#include <chrono>
#include <functional>
#include <iostream>
#include <map>
#include <vector>

#include "absl/flags/flag.h"
#include "benchmark/benchmark.h"
#include "benchmarks/workloads.h"
#include "demos/support/cli.h"
#include "demos/support/device_flag.h"
#include "tandem.h"

ABSL_FLAG(
    std::string, profile, "",
    "In place of the benchmarks, profiles 20 compiled steps of this workload.");

namespace tandem::benchmarks {
namespace {

constexpr int kWarmUpSteps = 3;

double milliseconds(const Step& step, Device device) {
  const auto start = std::chrono::steady_clock::now();
  step();
  if (device.is_cuda()) {
    cuda::synchronize(device);
  }
  return std::chrono::duration<double, std::milli>(
             std::chrono::steady_clock::now() - start)
      .count();
}

void measure(benchmark::State& state, const Workload& workload, bool compiled,
             Device device) {
  manual_seed(0);
  const Step eager_step = workload.make(device);
  auto compiled_step = compile(std::cref(eager_step));
  const Step step =
      compiled ? Step(std::ref(compiled_step)) : Step(std::cref(eager_step));
  // This function runs several times, and only the first finds the caches cold.
  static std::map<std::string, double> first_ms;
  state.counters["first_ms"] =
      first_ms.try_emplace(state.name(), milliseconds(step, device))
          .first->second;
  for (int i = 0; i < kWarmUpSteps; ++i) {
    step();
  }

  reset_peak_memory(device);
  const CompileStats before = compiled_step.stats();
  std::vector<double> times;
  for ([[maybe_unused]] auto iteration : state) {
    times.push_back(milliseconds(step, device));
  }
  std::ranges::sort(times);
  state.counters["median_ms"] = times[times.size() / 2];
  state.counters["peak_MB"] =
      static_cast<double>(memory_stats(device).peak_bytes) / 1e6;
  if (compiled) {
    const CompileStats after = compiled_step.stats();
    const auto per_step = [](int64_t total) {
      return benchmark::Counter(static_cast<double>(total),
                                benchmark::Counter::kAvgIterations);
    };
    state.counters["ops"] = per_step(after.recorded_ops - before.recorded_ops);
    state.counters["kernels"] =
        per_step(after.kernel_launches - before.kernel_launches);
  }
}

void profile(const Workload& workload, Device device) {
  auto step = compile(workload.make(device));
  for (int i = 0; i < kWarmUpSteps; ++i) {
    step();
  }
  const Profiler profiler;
  for (int i = 0; i < 20; ++i) {
    step();
  }
  std::cout << profiler.table();
}

void run() {
  const Device device = demos::device_from_flag();
  if (const std::string name = absl::GetFlag(FLAGS_profile); !name.empty()) {
    const std::vector<Workload> all = workloads();
    const auto found = std::ranges::find(all, name, &Workload::name);
    if (found == all.end()) {
      throw Error("--profile: there is no workload '" + name + "'");
    }
    return profile(*found, device);
  }
  benchmark::AddCustomContext("device", demos::describe(device));
  for (const Workload& workload : workloads()) {
    for (bool compiled : {false, true}) {
      benchmark::RegisterBenchmark(
          workload.name + (compiled ? "/compiled" : "/eager"), measure,
          workload, compiled, device)
          ->UseRealTime()
          ->Unit(benchmark::kMillisecond);
    }
  }
  benchmark::RunSpecifiedBenchmarks();
}

}  // namespace
}  // namespace tandem::benchmarks

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  return tandem::demos::run_main(argc, argv, "Times whole training steps.",
                                 tandem::benchmarks::run);
}
