#include "autograd/tape/tensor_impl.h"
#include "compiler/passes/passes.h"
#include "nn/export/onnx/steps.h"
#include "tensor/core/apply.h"

namespace tandem::internal::onnx {
namespace {

[[noreturn]] void refuse_graph_break(const char* reason) {
  refuse(reason,
         " needs values that the model computes. A graph cannot hold a branch "
         "on data, nor a shape that depends on it, as those of nonzero, "
         "masked_select, x[mask] and repeat_interleave do; see where()");
}

// The graph must not depend on what this machine's back end can do.
class OnnxCapture final : public compiler::Capture {
 public:
  explicit OnnxCapture(const char*& graph_break) : graph_break_(graph_break) {}

 private:
  std::optional<bool> takes_routine(const OpCall& call) const override {
    return has_onnx_form(call);
  }

  void record(const OpCall& call) override {
    if (is_half(call.dtype) && is_product(call.op)) {
      WidenedCall(call).apply();  // ONNX Runtime's CPU has no such products.
    } else if (info(call.op).effect != Effect::kChecks) {
      Capture::record(call);
    } else if (!call.inputs[0].array->storage()->pending()) {
      // ONNX has no way to raise an error, so only constants are checked.
      const RecorderScope eager(nullptr);
      apply(call);
    }
  }

  void interrupt(const char* reason) override {
    refuse_graph_break(graph_break_ = reason);
  }

  const char*& graph_break_;
};

// A refusal counts even if `f` catches it, or throws it on as another error.
compiler::CapturedCall capture(const Function& f,
                               const std::vector<Array>& inputs) {
  const char* graph_break = nullptr;
  return OnnxCapture(graph_break).run(inputs, [&] {
    Tensors arguments, returned;
    for (const Array& input : inputs) {
      arguments.push_back(wrap(input));
    }
    try {
      returned = f(arguments);
    } catch (const std::exception&) {
      if (graph_break == nullptr) {
        throw;
      }
    }
    if (graph_break != nullptr) {
      refuse_graph_break(graph_break);
    }
    std::vector<Array> results;
    for (const Tensor& result : returned) {
      if (result.defined()) {
        results.push_back(array_of(result));
      }
    }
    return results;
  });
}

void refuse_lasting_writes(const compiler::CapturedCall& call) {
  const compiler::Graph& graph = call.graph;
  const std::vector<bool> survives =
      compiler::surviving_storages(graph.values, graph.outputs);
  for (const OpNode& node : graph.nodes) {
    const int storage = graph.values[node.output().value].storage;
    if (survives[storage] && graph.values[storage].is_input) {
      refuse(info(node.spec.op).name,
             " writes to a tensor that outlives the call, and a graph keeps no "
             "state; if that is a running statistic, call eval()");
    }
  }
}

}  // namespace

OnnxGraph translate(const Function& f, const std::vector<Array>& inputs,
                    const WholeWeights& whole_weights) {
  compiler::CapturedCall call = capture(f, inputs);
  if (call.results.empty()) {
    refuse("the model returns no tensor");
  }
  OnnxGraph graph;
  Memory memory(call, graph, whole_weights);
  for (const auto& [value, dtype, shape] : call.arguments) {
    const OnnxValue input = graph.input(dtype, shape);
    if (numel(shape) > 0) {
      memory.write({value, dtype, row_major(shape)}, input);
    }
  }
  for (const OpNode& node : compiler::eliminate_dead_code(call.graph).nodes) {
    graph.origin = info(node.spec.op).name;
    graph.primitives.push_back(node.spec.op);
    if (node.kind() == OpKind::kRoutine || node.kind() == OpKind::kReduction) {
      add_routine(node, graph, memory);
    } else {
      add_pointwise(node, graph, memory);
    }
  }
  refuse_lasting_writes(call);
  for (const auto& [value, dtype, shape] : call.results) {
    graph.outputs.push_back({numel(shape) > 0
                                 ? memory.read({value, dtype, row_major(shape)})
                                 : graph.full(shape, 0, dtype)});
  }
  graph.prune();
  return graph;
}

}  // namespace tandem::internal::onnx
