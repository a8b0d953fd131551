// Times each workload eagerly and compiled. Beside the mean time it reports:
//
//   median_ms  the median step, which is what the peers report
//   first_ms   the first step, which compiles and prepares kernels
//   loss       the sum of the losses after the warm-up: on a CPU, of step 5
//   peak_MB    the most memory that tensors and workspaces held
//   ops        primitives in a step, and so eager mode's kernels
//   kernels    launches in a compiled step
//
// On a GPU the host queues several steps and then waits, as a training loop
// does. There it also reports the host's share of a step, as `host_ms`, and for
// each compiled step the `graphs` launched, their `builds`, the nodes that
// needed `updates`, and the builds and updates that were `refused`.
//
// The large workloads are those of full_size.h on a CPU, and of real_size.h on
// a GPU. They run only if --benchmark_filter or --profile spells out their
// names, as in --benchmark_filter='gpt2|resnet50'.
#include <algorithm>
#include <chrono>
#include <functional>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "benchmark/benchmark.h"
#include "benchmarks/full_size.h"
#include "benchmarks/real_size.h"
#include "benchmarks/workloads.h"
#include "cuda/backend.h"
#include "demos/support/cli.h"
#include "demos/support/device_flag.h"
#include "demos/support/precision_flag.h"
#include "tandem.h"

ABSL_FLAG(
    std::string, profile, "",
    "In place of the benchmarks, profiles 20 compiled steps of this workload.");
ABSL_FLAG(bool, eager, false, "With --profile, profiles eager steps.");
ABSL_FLAG(bool, conv_benchmark, true,
          "On a GPU, chooses cuDNN's engines by timing, as the peers do.");
ABSL_FLAG(int, wait_every, 20, "On a GPU, the steps between two waits for it.");
ABSL_FLAG(
    int64_t, batch, 0,
    "On a GPU, the batch of the large workloads. With 0, each has its own.");

namespace tandem::benchmarks {
namespace {

constexpr int kWarmUpSteps = 3;

// In milliseconds, for each step.
struct Sample {
  double host, whole;
};

Sample time_steps(const Step& step, int count, Device device) {
  const auto start = std::chrono::steady_clock::now();
  const auto elapsed = [&] {
    return std::chrono::duration<double, std::milli>(
               std::chrono::steady_clock::now() - start)
               .count() /
           count;
  };
  for (int i = 0; i < count; ++i) {
    step();
  }
  const double host = elapsed();
  if (device.is_cuda()) {
    cuda::synchronize(device);
  }
  return {host, elapsed()};
}

double median(std::vector<Sample> samples, double Sample::* part) {
  std::ranges::sort(samples, {}, part);
  return samples[samples.size() / 2].*part;
}

// Totals so far, of what is reported for each compiled step.
std::map<std::string, int64_t> counts(const CompileStats& stats,
                                      Device device) {
  std::map<std::string, int64_t> all{{"ops", stats.recorded_ops},
                                     {"kernels", stats.kernel_launches}};
  if (device.is_cuda()) {
    const auto graphs = internal::cuda::gpu(device).stream.graph_counts();
    all.insert({{"graphs", graphs.launches},
                {"builds", graphs.builds},
                {"updates", graphs.kernel_updates + graphs.library_updates},
                {"refused", graphs.failures}});
  }
  return all;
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
      first_ms.try_emplace(state.name(), time_steps(step, 1, device).whole)
          .first->second;
  const int count = device.is_cuda() ? absl::GetFlag(FLAGS_wait_every) : 1;
  time_steps(step, std::max(kWarmUpSteps, count), device);
  for (const Tensor& loss : step()) {
    state.counters["loss"] += loss.sum().item<double>();
  }

  reset_peak_memory(device);
  const auto before = counts(compiled_step.stats(), device);
  std::vector<Sample> samples;
  while (state.KeepRunningBatch(count)) {
    samples.push_back(time_steps(step, count, device));
  }
  state.counters["median_ms"] = median(samples, &Sample::whole);
  if (device.is_cuda()) {
    state.counters["host_ms"] = median(samples, &Sample::host);
  }
  state.counters["peak_MB"] =
      static_cast<double>(memory_stats(device).peak_bytes) / 1e6;
  if (compiled) {
    for (const auto& [name, total] : counts(compiled_step.stats(), device)) {
      state.counters[name] = {static_cast<double>(total - before.at(name)),
                              benchmark::Counter::kAvgIterations};
    }
  }
}

void profile(const Workload& workload, Device device) {
  const Step eager_step = workload.make(device);
  auto compiled_step = compile(std::cref(eager_step));
  const Step step = absl::GetFlag(FLAGS_eager) ? Step(std::cref(eager_step))
                                               : Step(std::ref(compiled_step));
  for (int i = 0; i < kWarmUpSteps; ++i) {
    step();
  }
  const Profiler profiler;
  for (int i = 0; i < 20; ++i) {
    step();
  }
  std::cout << profiler.table();
}

std::vector<Workload> large_workloads(Device device) {
  const int64_t batch = absl::GetFlag(FLAGS_batch);
  if (batch < 0) {
    throw Error("--batch may not be negative, but is " + std::to_string(batch));
  }
  if (device.is_cpu()) {
    return full_size_workloads();
  }
  std::vector<Workload> all;
  all.reserve(kRealSizeWorkloads.size());
  for (const RealSizeWorkload& real : kRealSizeWorkloads) {
    all.push_back({real.name, [=](Device on) {
                     return real.make(on, batch > 0 ? batch : real.batch);
                   }});
  }
  return all;
}

// The ordinary workloads, and the large ones whose names are in `request`.
std::vector<Workload> workloads_for(const std::string& request, Device device) {
  std::vector<Workload> all = workloads();
  for (const Workload& large : large_workloads(device)) {
    if (request.find(large.name) != std::string::npos) {
      all.push_back(large);
    }
  }
  return all;
}

void run() {
  const Device device = demos::device_from_flag();
  const AutocastGuard autocast(demos::precision_from_flag());
  cuda::set_settings({.conv_benchmark = absl::GetFlag(FLAGS_conv_benchmark)});
  if (const std::string name = absl::GetFlag(FLAGS_profile); !name.empty()) {
    const std::vector<Workload> all = workloads_for(name, device);
    const auto found = std::ranges::find(all, name, &Workload::name);
    if (found == all.end()) {
      throw Error("--profile: there is no workload '" + name + "'");
    }
    return profile(*found, device);
  }
  if (const int count = absl::GetFlag(FLAGS_wait_every); count < 1) {
    throw Error("--wait_every must be positive, but is " +
                std::to_string(count));
  }
  benchmark::AddCustomContext("device", demos::describe(device));
  for (const Workload& workload :
       workloads_for(benchmark::GetBenchmarkFilter(), device)) {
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
