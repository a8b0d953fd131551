// Whole training steps on a fixed random batch. Each does the same work as its
// namesake in peers/workloads.py: layers, batch, losses, optimizer and backward
// passes, in float32. Each keeps its losses, or the compiler would drop the
// work that only they need.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tandem.h"

namespace tandem::benchmarks {

using Step = std::function<void()>;  // It owns its models and data.

struct Workload {
  std::string name;
  Step (*make)(Device device);
};

std::vector<Workload> workloads();

}  // namespace tandem::benchmarks
