// Tells whether two graphs compute the same, however they arrange it. A small
// batch takes short cuts, so its graph differs from a large one's even where
// the model does not: a transpose is a reshape, or a sum of one term is a copy.
//
// A graph is run on int64 tensors that hold a hash in place of each element.
// Operators that move elements move the hashes, and the others mix those of
// their operands.
#pragma once

#include "nn/export/onnx/graph.h"

namespace tandem::internal::onnx {

// They have as many outputs, of the same shapes. It is false if one could not
// run, as when a slice reaches past the end.
bool same_fingerprints(const OnnxGraph& a, const OnnxGraph& b);

}  // namespace tandem::internal::onnx
