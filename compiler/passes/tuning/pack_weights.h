// Packs a matrix once for all the thin products that have it on their right,
// such as a recurrent layer's weight. The CPU would otherwise pack it again in
// each. Results do not change.
//
// The packed copy is an ordinary value, so it is freed after its last use.
#pragma once

#include "compiler/graph.h"

namespace tandem::internal::compiler {

Graph pack_weights(Graph graph);

}  // namespace tandem::internal::compiler
