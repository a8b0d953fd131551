// Describes a compiled function to people: its kernels and what each fused, the
// boundary and saved values of its last call, and the reasons for its graph
// breaks.
#pragma once

#include <string>

#include "compiler/record/compiled_function.h"

namespace tandem::internal::compiler {

std::string explain(CompiledFunction& compiled);

// The same, as a Graphviz file.
std::string to_dot(CompiledFunction& compiled);

}  // namespace tandem::internal::compiler
