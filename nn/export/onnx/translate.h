// Captures one call of a function as the compiler's graph, and translates each
// of its nodes to ONNX's operator set 18.
#pragma once

#include <functional>
#include <vector>

#include "autograd/tensor.h"
#include "nn/export/onnx/graph.h"
#include "nn/export/onnx/memory.h"

namespace tandem::internal::onnx {

using Function = std::function<Tensors(const Tensors&)>;

// `inputs` are blank and row-major. The graph is for their very shapes.
OnnxGraph translate(const Function& f, const std::vector<Array>& inputs);

// Each adds a node's operators and writes its outputs, or refuses it by name.
// `add_routine` takes the reductions too.
void add_pointwise(const OpNode& node, OnnxGraph& graph, Memory& memory);
void add_routine(const OpNode& node, OnnxGraph& graph, Memory& memory);

// Whether `add_routine` translates this routine, which has a composite. If not,
// the composite is captured in its place.
bool has_onnx_form(const OpCall& call);

// ONNX defines little arithmetic on bool and uint8, so integers are computed in
// int64. Converting back wraps them as Tandem does.
inline DType working_type(DType dtype) {
  return is_floating(dtype) ? dtype : DType::kInt64;
}

// For the operators that ONNX Runtime has in no other type.
inline void require_float32(const char* name, DType dtype) {
  if (dtype != DType::kFloat32) {
    refuse(name, " can be exported only in float32, not in ", dtype);
  }
}

}  // namespace tandem::internal::onnx
