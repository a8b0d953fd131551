// Turns a sum of thin matrix products into one product:
//
//   a b + c d + e f = [a c e] [b; d; f]
//
// An unrolled recurrence adds such a product to a weight's gradient at each
// time step. Each would write the whole gradient, and each add would read it
// twice.
//
// This reorders a sum, so `cpu::Settings::allow_reordered_sums` turns it off.
// It is only for float32 on the CPU.
#pragma once

#include "compiler/graph.h"

namespace tandem::internal::compiler {

Graph merge_products(Graph graph);

}  // namespace tandem::internal::compiler
