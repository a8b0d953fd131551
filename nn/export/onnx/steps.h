// The steps of an export, in their order.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <utility>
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
OnnxGraph translate(const Function& f, const std::vector<Array>& inputs,
                    const WholeWeights& whole_weights);

// Each adds a node's operators and writes its outputs, or refuses it by name.
// `add_routine` takes the reductions too.
void add_pointwise(const OpNode& node, OnnxGraph& graph, Memory& memory);
void add_routine(const OpNode& node, OnnxGraph& graph, Memory& memory);

// A kResample of `planes`, other than a constant border or a gradient.
OnnxValue add_resampling(OnnxValue planes, const ResampleAttributes& attributes,
                         OnnxGraph& graph);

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

// Frees some sizes of the inputs: see general_graph.h.

struct FreeSizes {
  std::vector<std::string> names;
  Integers example;
};

// Translates the function for a value of each free size.
using Translation =
    absl::FunctionRef<OnnxGraph(const Integers& point, const WholeWeights&)>;

// A graph that takes any values of them, or a refusal.
OnnxGraph with_free_sizes(const FreeSizes& free, Translation record);

// Tells whether two graphs compute the same, however they arrange it. A small
// size takes short cuts, so its graph differs from a large one's even where
// the model does not: a transpose is a reshape, or a sum of one term is a copy.
//
// A graph is run on int64 tensors that hold a hash in place of each element.
// Operators that move elements move the hashes, and the others mix those of
// their operands.

// The hashes of the lines of large weights, kept from one comparison to the
// next. Each entry holds its weight, so that no other gets that address.
using WeightHashes =
    std::map<std::pair<const Buffer*, Integers>, std::pair<Array, Tensor>>;

// They have as many outputs, of the same shapes. It is false if one could not
// run, as when a slice reaches past the end.
bool same_fingerprints(const OnnxGraph& a, const OnnxGraph& b,
                       WeightHashes& known);

// Writes a graph as an .onnx file.

// `given`, or else the default names. `role` is "input" or "output".
std::vector<std::string> port_names(const char* role,
                                    std::vector<std::string> given,
                                    size_t count);

// The weights that are in `state` are named by their keys.
void write_model(const OnnxGraph& graph, const StateDict& state,
                 const OnnxOptions& options, const std::string& path);

}  // namespace tandem::internal::onnx
