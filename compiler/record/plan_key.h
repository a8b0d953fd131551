// From a plan key, which pending_trace.h describes, to the graph of its ops.
#pragma once

#include "compiler/graph.h"

namespace tandem::internal::compiler {

Graph decode_graph(const Key& key);

}  // namespace tandem::internal::compiler
