// Whole training steps on a fixed random batch. Each does the same work as its
// namesake in peers/: layers, batch, losses, optimizer and backward passes, in
// float32.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tandem.h"

namespace tandem::benchmarks {

// It owns its models and data, and returns its losses with their history.
using Step = std::function<Tensors()>;

struct Workload {
  std::string name;
  std::function<Step(Device device)> make;
};

std::vector<Workload> workloads();

}  // namespace tandem::benchmarks
