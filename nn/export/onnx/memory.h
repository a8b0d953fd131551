// A node of the compiler's graph reads and writes strided views of flat values,
// and ONNX has only whole tensors. This translates between the two.
//
// A flat value is held as an ONNX tensor, with the layout that the tensor has
// in it. A convolution's result is thus NCHW to ONNX although it is
// channels-last here, and an op that reads it as it was written needs no node.
// Other views become Transpose, Reshape and Slice, or at worst Gather.
#pragma once

#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "compiler/record/capture.h"
#include "nn/export/onnx/graph.h"

namespace tandem::internal::onnx {

using OpNode = compiler::Graph::Node;

// An array operand of a node.
struct View {
  int value;
  DType dtype;
  Layout layout;
  int64_t offset = 0;
};

class Memory {
 public:
  Memory(const compiler::CapturedCall& call, OnnxGraph& graph,
         const WholeWeights& whole_weights);

  View view(const ValueRef& ref, const OperandType& type) const {
    return {ref.value, type.dtype, type.layout,
            ref.is_whole() ? 0 : immediate(ref).to<int64_t>()};
  }
  Scalar immediate(const ValueRef& ref) const {
    return call_.immediates[ref.immediate];
  }

  OnnxValue read(const View& view) {
    return graph_.expand(read_unexpanded(view), view.layout.shape);
  }
  // As `read`, but with size 1 in the dimensions along which the view repeats.
  OnnxValue read_unexpanded(View view);

  // `tensor` is converted and broadcast to fit.
  void write(const View& view, const OnnxValue& tensor);

 private:
  struct Part {
    OnnxValue tensor;
    Layout layout;
    int64_t offset = 0;
  };
  // A value is known as a whole, or as a patch over the value `base`.
  struct Contents {
    std::optional<Part> whole, patch;
    int base = kNone;
    // By offset, shape and strides.
    std::map<std::tuple<int64_t, Integers, Integers>, OnnxValue> reads;
  };

  bool is_whole(const View& view) const {
    return distinct(view.layout) == call_.graph.values[view.value].size;
  }
  OnnxValue weight(const View& view);
  OnnxValue extract(const View& view);
  Part assemble(int value);
  std::optional<Part> concatenate(const std::vector<Part>& parts, int64_t size);
  OnnxValue flatten(const Part& whole);
  std::optional<OnnxValue> carve(OnnxValue flat, const Layout& layout,
                                 int64_t offset);
  OnnxValue offsets(const Layout& layout, int64_t offset);

  const compiler::CapturedCall& call_;
  OnnxGraph& graph_;
  const WholeWeights& whole_weights_;
  std::vector<Contents> contents_;  // Indexed by value.
};

}  // namespace tandem::internal::onnx
