// Well-known models at their published widths, with batches that suit a CPU.
// Their twins are in peers/full_size.py.
#pragma once

#include <vector>

#include "benchmarks/workloads.h"

namespace tandem::benchmarks {

std::vector<Workload> full_size_workloads();

}  // namespace tandem::benchmarks
