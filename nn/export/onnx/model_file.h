// Writes a graph as an .onnx file.
#pragma once

#include <string>

#include "nn/export/onnx.h"
#include "nn/export/onnx/graph.h"
#include "nn/state_dict.h"

namespace tandem::internal::onnx {

// The weights that are in `state` are named by their keys.
void write_model(const OnnxGraph& graph, const StateDict& state,
                 const OnnxOptions& options, const std::string& path);

}  // namespace tandem::internal::onnx
