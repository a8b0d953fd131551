// Removes the nodes that no output depends on. Those that check data stay,
// since eager code would have thrown there.
#pragma once

#include "compiler/graph.h"

namespace tandem::internal::compiler {

Graph eliminate_dead_code(Graph graph);

}  // namespace tandem::internal::compiler
