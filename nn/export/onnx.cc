// The steps of an export, each in a file of the folder onnx:
//
//   tracer       records the primitives of one call, by way of
//   pointwise,
//   routines     which say what each is in ONNX, and of
//   memory       which turns strided views and writes into whole tensors;
//   free_batch   compares such graphs, to find what follows the batch size;
//   fingerprints checks that rule at the sizes that take short cuts;
//   model_file   writes the result.
#include "nn/export/onnx.h"

#include <array>
#include <exception>
#include <numeric>

#include "absl/cleanup/cleanup.h"
#include "autograd/grad_mode.h"
#include "autograd/tape/tensor_impl.h"
#include "nn/export/onnx/free_batch.h"
#include "nn/export/onnx/model_file.h"
#include "nn/export/onnx/translate.h"
#include "tensor/core/out_of_memory.h"
#include "tensor/runtime/recorder.h"

namespace tandem::internal {
namespace {

using onnx::Function;
using onnx::Graph;
using onnx::refuse;
using BatchDims = std::vector<std::optional<int64_t>>;

// Three fix a quadratic and the fourth tests it. They are sizes that no model
// is likely to have elsewhere.
constexpr std::array<int64_t, 4> kProbes{37, 41, 43, 58};

// The sizes at which the rule is checked: every one below the probes, and then
// enough to pass any threshold, as in x.slice(0, 0, 100).
std::vector<int64_t> checked_batches() {
  std::vector<int64_t> sizes(kProbes[0] - 1);
  std::iota(sizes.begin(), sizes.end(), 1);
  sizes.insert(sizes.end(), {48, 50, 64, 100, 128, 256, 512, 1000});
  for (int64_t size = 1 << 10; size <= 1 << 24; size *= 4) {
    sizes.push_back(size);
  }
  return sizes;
}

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

Graph trace_at(const Function& f, const Tensors& inputs, const BatchDims& dims,
               int64_t batch) {
  std::vector<Array> blanks;
  for (size_t i = 0; i < inputs.size(); ++i) {
    Shape shape = inputs[i].shape();
    if (i < dims.size() && dims[i]) {
      shape[*dims[i]] = batch;
    }
    blanks.push_back(
        Array::blank(row_major(shape), inputs[i].dtype(), inputs[i].device()));
  }
  Graph graph = onnx::trace(f, blanks);
  graph.batch = batch;
  return graph;
}

Graph trace_any_batch(const Function& f, const Tensors& inputs,
                      const BatchDims& dims, const Graph& example) {
  if (example.batch == 0) {
    refuse("the example's batch is empty");
  }
  const auto refuse_failure = [](int64_t batch, const Error& error) {
    onnx::refuse_free_batch(
        concat("a batch of ", batch, " fails with '", error.what(), "'"));
  };
  const auto record = [&](int64_t batch) {
    return trace_at(f, inputs, dims, batch);
  };
  std::vector<Graph> probes;
  for (const int64_t batch : kProbes) {
    try {
      probes.push_back(record(batch));
    } catch (const OutOfMemoryError&) {
      throw;
    } catch (const Error& error) {
      refuse_failure(batch, error);
    }
    onnx::check_alike(probes.front(), probes.back());
  }
  const onnx::FreeBatch rule(std::move(probes));
  rule.check(example, record);
  for (const int64_t batch : checked_batches()) {
    std::optional<Graph> recorded;
    try {
      recorded =
          batch == example.batch ? std::nullopt : std::optional(record(batch));
    } catch (const onnx::Refusal& error) {
      refuse_failure(batch, error);
    } catch (const OutOfMemoryError&) {
      break;
    } catch (const std::exception&) {
      continue;  // `f` itself fails, so there is no result to differ from.
    }
    if (recorded) {
      rule.check(*recorded, record);
    }
  }
  return rule.graph();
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
    Graph graph = trace_at(f, inputs, {}, batch.value_or(0));
    if (batch) {
      graph = trace_any_batch(f, inputs, dims, graph);
    }
    onnx::write_model(graph,
                      module != nullptr ? module->state_dict() : StateDict(),
                      options, path);
  });
}

}  // namespace tandem::internal
