// Turns a graph into a schedule, by running the passes in order.
#pragma once

#include "compiler/graph.h"
#include "compiler/schedule.h"

namespace tandem::internal::compiler {

// Without `tuning`, it leaves out those of passes/tuning.
Schedule optimize(Graph graph, bool tuning = true);

}  // namespace tandem::internal::compiler
