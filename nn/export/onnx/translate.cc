#include "nn/export/onnx/translate.h"

#include "autograd/tape/tensor_impl.h"
#include "nn/export/onnx/memory.h"
#include "nn/export/onnx/primitives.h"
#include "tensor/core/widened_call.h"
#include "tensor/runtime/recorder.h"

namespace tandem::internal::onnx {
namespace {

struct Tracer final : Recorder {
  void record(const OpCall& call) override {
    // Whether a product stays in a half type depends on this machine. The file
    // must not, and ONNX Runtime's CPU has no such products.
    if (is_half(call.dtype) && is_product(call.op)) {
      return WidenedCall(call).apply();
    }
    const OpInfo& about = info(call.op);
    graph.origin = about.name;
    graph.primitives.push_back(call.op);
    if (about.kind == OpKind::kPointwise || about.kind == OpKind::kGenerator) {
      add_pointwise(call, graph, memory);
    } else {
      add_routine(call, graph, memory);
    }
  }

  // The CPU takes or declines it by its strides, which follow the batch size.
  bool insists_on(const OpCall& call) const override {
    return call.op == Op::kExtremum;
  }

  void interrupt(const char* reason) override {
    refuse(
        reason,
        " needs values that the model computes. A graph cannot hold a branch "
        "on data, nor a shape that depends on it, as those of nonzero, "
        "masked_select, x[mask] and repeat_interleave do; see where()");
  }

  Graph graph;
  Memory memory{graph, *this};
};

}  // namespace

Graph trace(const Function& f, const std::vector<Array>& inputs) {
  Tracer tracer;
  Graph& graph = tracer.graph;
  Tensors arguments;
  for (const Array& input : inputs) {
    const Value value = graph.input(input.dtype(), input.shape());
    if (input.numel() > 0) {
      tracer.memory.write(input, value);
    }
    arguments.push_back(wrap(input));
  }
  {
    const RecorderScope scope(&tracer);
    const Tensors results = f(arguments);
    graph.origin = "the returned view";
    for (const Tensor& result : results) {
      if (result.defined()) {
        array_of(result).storage()->check_access(/*reads=*/true);
        graph.outputs.push_back({tracer.memory.read(array_of(result))});
      }
    }
  }
  if (graph.outputs.empty()) {
    refuse("the model returns no tensor");
  }
  if (const char* op = tracer.memory.lasting_write()) {
    refuse(op,
           " writes to a tensor that outlives the call, and a graph keeps no "
           "state; if that is a running statistic, call eval()");
  }
  graph.prune();
  return std::move(graph);
}

}  // namespace tandem::internal::onnx
