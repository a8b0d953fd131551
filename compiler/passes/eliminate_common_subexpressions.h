// Computes once what the graph computes twice. Scalars and offsets are
// immediates, and may differ on the next run, so nodes that take one never
// match. Every output keeps a value of its own: two live storages must not
// become one.
#pragma once

#include "compiler/graph.h"

namespace tandem::internal::compiler {

Graph eliminate_common_subexpressions(Graph graph);

}  // namespace tandem::internal::compiler
