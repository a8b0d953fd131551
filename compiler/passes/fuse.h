// Turns each group that fusion_groups.h finds into one kernel. A value that
// only its own group reads never reaches memory.
#pragma once

#include "compiler/graph.h"
#include "compiler/schedule.h"

namespace tandem::internal::compiler {

// The graph must have no dead code.
Schedule fuse(const Graph& graph);

}  // namespace tandem::internal::compiler
