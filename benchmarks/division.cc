// Shows how a compiled step's work divides among more threads than the machine
// has. Each kernel is cut as it would be for them, and its parts run one after
// another on one thread. With a core for each, a parallel region would last as
// long as its longest part. Memory's bandwidth and the cost of waking threads
// are left out, so the speed-up is a ceiling.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <map>
#include <numeric>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "benchmarks/full_size.h"
#include "demos/support/cli.h"
#include "demos/support/precision_flag.h"
#include "tandem.h"
#include "tensor/cpu/process/team.h"
#include "tensor/runtime/timeline.h"

ABSL_FLAG(std::string, workload, "",
          "One workload; by default, the large ones.");
ABSL_FLAG(int, kernels, 0,
          "Also lists this many kernels that leave most idle.");

namespace tandem::benchmarks {
namespace {

using internal::Timeline;

// The least time that each piece of a step has taken, in the order of their
// first parts. A launch's own `seconds` are those outside its regions.
struct Launch {
  std::string name;
  double seconds = INFINITY;
  std::vector<std::vector<double>> regions;
};

std::vector<Launch> time_parts(const Step& step) {
  std::vector<Launch> launches;
  for (int round = 0; round < 3; ++round) {
    const Timeline timeline;
    std::map<size_t, std::vector<std::vector<double>>> regions;  // By launch.
    const auto one_by_one = [&](int parts, int64_t /*items*/, auto run) {
      auto& times = regions[timeline.events().size()].emplace_back();
      for (int part = 0; part < parts; ++part) {
        const double start = timeline.seconds();
        run(part);
        times.push_back(timeline.seconds() - start);
      }
    };
    const internal::cpu::PartRunner runner = one_by_one;
    internal::cpu::part_runner = &runner;
    step();
    internal::cpu::part_runner = nullptr;
    launches.resize(timeline.events().size());
    for (size_t i = 0; i < launches.size(); ++i) {
      Launch& launch = launches[i];
      if (round == 0) {
        launch = {*timeline.events()[i].name, INFINITY, regions[i]};
      }
      double rest = timeline.events()[i].seconds;
      // Winograd's guard may take another path in another step.
      for (size_t r = 0; r < std::min(regions[i].size(), launch.regions.size());
           ++r) {
        std::vector<double>&best = launch.regions[r], &now = regions[i][r];
        for (size_t part = 0; part < std::min(best.size(), now.size());
             ++part) {
          best[part] = std::min(best[part], now[part]);
          rest -= now[part];
        }
      }
      launch.seconds = std::min(launch.seconds, rest);
    }
  }
  return launches;
}

struct Times {
  double serial = 0, whole = 0, longest = 0;

  void add(const Launch& launch) {
    serial += launch.seconds;
    whole += launch.seconds;
    longest += launch.seconds;
    for (const std::vector<double>& parts : launch.regions) {
      whole += std::reduce(parts.begin(), parts.end());
      longest += std::ranges::max(parts);
    }
  }
};

void list_idlest(const std::vector<Launch>& launches, int threads) {
  std::map<std::string, Times> by_name;
  for (const Launch& launch : launches) {
    by_name[launch.name].add(launch);
  }
  std::vector<std::pair<std::string, Times>> all(by_name.begin(),
                                                 by_name.end());
  std::ranges::sort(all, std::greater<>(), [&](const auto& kernel) {
    return kernel.second.longest - kernel.second.whole / threads;
  });
  all.resize(std::min<size_t>(all.size(), absl::GetFlag(FLAGS_kernels)));
  for (const auto& [name, times] : all) {
    std::printf("  %7.3f ms, on %4.1f threads: %.100s\n", 1e3 * times.longest,
                times.whole / times.longest, name.c_str());
  }
}

void report(const Workload& workload) {
  auto step = compile(workload.make(Device::cpu()));
  set_num_threads(1);
  step();  // The first steps have other kernels.
  step();
  double alone = 0;
  for (const int threads : {1, 8, 16, 64}) {
    set_num_threads(threads);
    const std::vector<Launch> launches = time_parts(std::ref(step));
    Times times;
    std::ranges::for_each(launches, [&](const Launch& one) { times.add(one); });
    if (threads == 1) {
      alone = times.whole;
      continue;
    }
    std::printf("| `%s` | %d | %.1f%% | %.2f | %.1f | %.1f |\n",
                workload.name.c_str(), threads, 100 * times.serial / alone,
                times.whole / alone, times.whole / times.longest,
                alone / times.longest);
    list_idlest(launches, threads);
    std::fflush(stdout);
  }
}

void run() {
  const AutocastGuard autocast(demos::precision_from_flag());
  const std::string name = absl::GetFlag(FLAGS_workload);
  std::vector<Workload> all = full_size_workloads();
  if (!name.empty()) {
    std::ranges::copy(workloads(), std::back_inserter(all));
    std::erase_if(all, [&](const Workload& one) { return one.name != name; });
    if (all.empty()) {
      throw Error("--workload: there is no workload '" + name + "'");
    }
  }
  std::printf(
      "| Workload | Threads | Serial | Work | Busy threads | Speed-up |\n"
      "|---|---|---|---|---|---|\n");
  std::ranges::for_each(all, report);
}

}  // namespace
}  // namespace tandem::benchmarks

int main(int argc, char** argv) {
  return tandem::demos::run_main(argc, argv,
                                 "Shows how work divides among many threads.",
                                 tandem::benchmarks::run);
}
