// Makes each check of data wait for the writes that the program made before it,
// to storages that outlive the graph. If the check throws, those storages then
// hold just what eager mode would have left in them.
//
// In `total.add_(a); check(i); total.add_(b)`, the value between the two sums
// is stored, where fusion would otherwise keep it in a register.
#pragma once

#include "compiler/graph.h"

namespace tandem::internal::compiler {

// It must see the graph as recorded, dead code included.
Graph settle_before_checks(Graph graph);

}  // namespace tandem::internal::compiler
