// Frees the batch size. A recording holds only plain numbers, so the function
// is recorded at several sizes. The graphs must be alike but for their numbers,
// and each number that differs must be a + b n + c n² for a batch of n, with
// whole a, b and c. The result computes those from the shape of its input, and
// is then checked against recordings at other sizes.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "nn/export/onnx/graph.h"

namespace tandem::internal::onnx {

// A graph that takes any batch, or a refusal. `record` makes one like `example`
// for another batch size.
OnnxGraph with_free_batch(const OnnxGraph& example,
                          absl::FunctionRef<OnnxGraph(int64_t)> record);

}  // namespace tandem::internal::onnx
