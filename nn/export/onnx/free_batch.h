// Frees the batch size. A recording holds only plain numbers, so the function
// is recorded at several sizes. The graphs must be alike but for their numbers,
// and each number that differs must be a + b n + c n² for a batch of n, with
// whole a, b and c. The result computes those from the shape of its input.
#pragma once

#include <string>
#include <vector>

#include "nn/export/onnx/graph.h"

namespace tandem::internal::onnx {

[[noreturn]] void refuse_free_batch(const std::string& cause);

// Throws unless they have the same operators and weights.
void check_alike(const Graph& a, const Graph& b);

// `probes` are at least four, and alike. `example` is the graph of the user's
// own inputs, which the result must agree with.
Graph with_free_batch(std::vector<Graph> probes, const Graph& example);

}  // namespace tandem::internal::onnx
