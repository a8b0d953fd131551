// Runs all the passes, in order.
#pragma once

#include "compiler/graph.h"
#include "compiler/schedule.h"

namespace tandem::internal::compiler {

Schedule optimize(Graph graph);

}  // namespace tandem::internal::compiler
