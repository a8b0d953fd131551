// Records one call of a function as an ONNX graph, and computes nothing.
#pragma once

#include <functional>
#include <vector>

#include "autograd/tensor.h"
#include "nn/export/onnx/graph.h"

namespace tandem::internal::onnx {

using Function = std::function<Tensors(const Tensors&)>;

// `inputs` are blank and row-major. The graph is for their very shapes.
Graph trace(const Function& f, const std::vector<Array>& inputs);

}  // namespace tandem::internal::onnx
