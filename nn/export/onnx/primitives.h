// What each primitive is in ONNX's operator set 18.
#pragma once

#include "nn/export/onnx/graph.h"
#include "nn/export/onnx/memory.h"
#include "tensor/core/op_call.h"

namespace tandem::internal::onnx {

// Each adds the call's nodes and writes its outputs, or refuses it by name.
void add_pointwise(const OpCall& call, Graph& graph, Memory& memory);
void add_routine(const OpCall& call, Graph& graph,
                 Memory& memory);  // Or reduction.

// ONNX defines little arithmetic on bool and uint8, so integers are computed in
// int64. Converting back wraps them as Tandem does.
inline DType working_type(DType dtype) {
  return is_floating(dtype) ? dtype : DType::kInt64;
}

// For the operators that ONNX Runtime has in no other type.
inline void require_float32(const OpCall& call, const char* name = nullptr) {
  if (call.dtype != DType::kFloat32) {
    refuse(name != nullptr ? name : info(call.op).name,
           " can be exported only in float32, not in ", call.dtype);
  }
}

[[noreturn]] inline void refuse_random(const char* op) {
  refuse(op,
         " draws random numbers, which no runtime would repeat; call eval() to "
         "turn dropout off, and make any noise an input");
}

}  // namespace tandem::internal::onnx
