// Tells whether two graphs compute the same, however they arrange it. A small
// batch takes short cuts, so its graph differs from a large one's even where
// the model does not: a transpose is a reshape, or a sum of one term is a copy.
//
// A graph is run with a 64-bit hash in place of each element. Operators that
// move elements move the hashes, and the others mix those of their operands.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "nn/export/onnx/graph.h"

namespace tandem::internal::onnx {

using Hashes = std::vector<uint64_t>;

// Those of each output's elements, or nothing if the graph could not run, as
// when a slice reaches past the end.
std::optional<std::vector<Hashes>> fingerprints(const Graph& graph);

}  // namespace tandem::internal::onnx
