// Moves each pointwise op on a single element down to its first reader, or to
// the end. Reading a reduction ends the kernel that computes it, so without
// this the division in a mean loss would part the forward pass from the
// backward.
#pragma once

#include "compiler/graph.h"

namespace tandem::internal::compiler {

Graph delay_scalar_ops(Graph graph);

}  // namespace tandem::internal::compiler
