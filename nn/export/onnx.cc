// The steps of an export, each in a file of the folder onnx:
//
//   translate    captures one call as the compiler's graph, and has
//   pointwise,
//   routines     say what each node is in ONNX, and
//   memory       turn strided views and writes into whole tensors;
//   free_batch   compares such graphs, to find what follows the batch size;
//   fingerprints checks that rule at the sizes that take short cuts;
//   model_file   writes the result.
#include "nn/export/onnx.h"

#include "absl/cleanup/cleanup.h"
#include "autograd/grad_mode.h"
#include "autograd/tape/tensor_impl.h"
#include "nn/export/onnx/steps.h"
#include "tensor/core/out_of_memory.h"
#include "tensor/runtime/recorder.h"

namespace tandem::internal {
namespace {

using onnx::Function;
using onnx::OnnxGraph;
using onnx::refuse;
using BatchDims = std::vector<std::optional<int64_t>>;

// Checks the options against the inputs, and returns the example's batch size.
std::optional<int64_t> find_batch(const Tensors& inputs, BatchDims& dims) {
  if (dims.empty()) {
    for (const Tensor& input : inputs) {
      dims.push_back(input.dim() > 0 ? std::optional(0) : std::nullopt);
    }
  }
  if (dims.size() != inputs.size()) {
    refuse("batch_dims has ", dims.size(), " entries for ", inputs.size(),
           " inputs");
  }
  std::optional<int64_t> batch;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!dims[i]) {
      continue;
    }
    const Shape shape = inputs[i].shape();
    if (*dims[i] < -std::ssize(shape) || *dims[i] >= std::ssize(shape)) {
      refuse("batch_dims names dimension ", *dims[i], " of input ", i,
             ", whose shape is ", shape);
    }
    *dims[i] += *dims[i] < 0 ? std::ssize(shape) : 0;
    if (const int64_t size = shape[*dims[i]]; size != batch.value_or(size)) {
      refuse(
          "input ", i, " of shape ", shape, " does not have the batch size ",
          *batch,
          " of those before it; say in batch_dims which inputs have a batch");
    }
    batch = shape[*dims[i]];
  }
  return batch;
}

OnnxGraph translate_at(const Function& f, const Tensors& inputs,
                       const BatchDims& dims, int64_t batch) {
  std::vector<Array> blanks;
  for (size_t i = 0; i < inputs.size(); ++i) {
    Shape shape = inputs[i].shape();
    if (i < dims.size() && dims[i]) {
      shape[*dims[i]] = batch;
    }
    blanks.push_back(
        Array::blank(row_major(shape), inputs[i].dtype(), inputs[i].device()));
  }
  OnnxGraph graph = onnx::translate(f, blanks);
  graph.batch = batch;
  return graph;
}

}  // namespace

void fail_onnx_input_count(size_t count) {
  refuse("the model cannot be called with ", count,
         count == 1 ? " tensor" : " tensors");
}

void export_onnx(const Function& f, const nn::Module* module,
                 const Tensors& inputs, const std::string& path,
                 const OnnxOptions& options) {
  if (current_recorder() != nullptr) {
    refuse("it cannot run inside a compiled call");
  }
  const NoGradGuard no_grad;
  Tensors copies;
  for (const Tensor& input : inputs) {
    impl(input, "export_onnx");
    copies.push_back(input.clone());
  }
  BatchDims dims = options.batch_dims;
  const std::optional<int64_t> batch =
      options.dynamic_batch ? find_batch(inputs, dims) : std::nullopt;

  std::vector<std::pair<nn::Module*, bool>> modes;  // Parents come first.
  const absl::Cleanup restore = [&] {
    for (const auto& [each, training] : modes) {
      each->train(training);
    }
  };
  if (module != nullptr) {
    for (nn::Module* each : module->modules()) {
      modes.emplace_back(each, each->is_training());
    }
    modes.front().first->eval();
  }

  // A recording computes nothing, so what `f` caches on its first call has to
  // be made by a real one.
  f(copies);
  using_host_memory("export_onnx", [&] {
    OnnxGraph graph = translate_at(f, inputs, {}, batch.value_or(0));
    if (batch) {
      graph = onnx::with_free_batch(graph, [&](int64_t size) {
        return translate_at(f, inputs, dims, size);
      });
    }
    onnx::write_model(graph,
                      module != nullptr ? module->state_dict() : StateDict(),
                      options, path);
  });
}

}  // namespace tandem::internal
