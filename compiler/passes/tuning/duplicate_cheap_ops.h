// Rematerialisation: gives each reader of a cheap pointwise result its own copy
// of the op, which then fuses into that reader. Batch norm, for one, subtracts
// the mean in four kernels and stores the difference in none. For a large
// tensor, the sigmoid in a SiLU's backward pass counts as cheap too. The
// originals are left for `eliminate_dead_code`.
#pragma once

#include "compiler/graph.h"

namespace tandem::internal::compiler {

Graph duplicate_cheap_ops(Graph graph);

}  // namespace tandem::internal::compiler
