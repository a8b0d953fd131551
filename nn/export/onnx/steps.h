// The steps of an export, in their order.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "autograd/tensor.h"
#include "nn/export/onnx.h"
#include "nn/export/onnx/graph.h"
#include "nn/export/onnx/memory.h"
#include "nn/state_dict.h"

namespace tandem::internal::onnx {

// Captures one call of a function as the compiler's graph, and translates each
// of its nodes to ONNX's operator set 18.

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

// Frees the batch size. A recording holds only plain numbers, so the function
// is recorded at several sizes. The graphs must be alike but for their numbers,
// and each number that differs must be a + b n + c n² for a batch of n, with
// whole a, b and c. The result computes those from the shape of its input, and
// is then checked against recordings at other sizes.

// A graph that takes any batch, or a refusal. `record` makes one like `example`
// for another batch size.
OnnxGraph with_free_batch(const OnnxGraph& example,
                          absl::FunctionRef<OnnxGraph(int64_t)> record);

// Tells whether two graphs compute the same, however they arrange it. A small
// batch takes short cuts, so its graph differs from a large one's even where
// the model does not: a transpose is a reshape, or a sum of one term is a copy.
//
// A graph is run on int64 tensors that hold a hash in place of each element.
// Operators that move elements move the hashes, and the others mix those of
// their operands.

// They have as many outputs, of the same shapes. It is false if one could not
// run, as when a slice reaches past the end.
bool same_fingerprints(const OnnxGraph& a, const OnnxGraph& b);

// Writes a graph as an .onnx file.

// The weights that are in `state` are named by their keys.
void write_model(const OnnxGraph& graph, const StateDict& state,
                 const OnnxOptions& options, const std::string& path);

}  // namespace tandem::internal::onnx
