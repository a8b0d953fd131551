// The steps of an export, each in a file of the folder onnx:
//
//   translate    captures one call as the compiler's graph, and has
//   pointwise,
//   resampling,
//   routines     say what each node is in ONNX, and
//   memory       turn strided views and writes into whole tensors;
//   free_sizes   makes such graphs at several sizes, from which
//   general_graph,
//   formulas     find how each number follows the sizes that are free;
//   fingerprints checks that at the sizes that take short cuts;
//   model_file   writes the result.
#include "nn/export/onnx.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "autograd/grad_mode.h"
#include "autograd/tape/tensor_impl.h"
#include "nn/export/onnx/steps.h"
#include "tensor/core/out_of_memory.h"
#include "tensor/runtime/recorder.h"
#include "utf8_validity.h"

namespace tandem::internal {
namespace {

using onnx::Function;
using onnx::OnnxGraph;
using onnx::refuse;

// For each input or output, its free dimensions and their names.
using Axes = std::vector<std::map<int64_t, std::string>>;

Axes batch_axes(const Tensors& inputs, const OnnxOptions& options) {
  const auto& dims = options.batch_dims;
  if (!dims.empty() && dims.size() != inputs.size()) {
    refuse("batch_dims has ", dims.size(), " entries for ", inputs.size(),
           " inputs");
  }
  Axes axes(inputs.size());
  for (size_t i = 0; i < inputs.size() && options.dynamic_batch; ++i) {
    if (dims.empty() ? inputs[i].dim() > 0 : dims[i].has_value()) {
      axes[i][dims.empty() ? 0 : dims[i].value_or(0)] = "batch";
    }
  }
  return axes;
}

Axes named_axes(const std::vector<std::string>& names,
                const OnnxOptions& options) {
  Axes axes(names.size());
  for (size_t i = 0; i < names.size(); ++i) {
    if (const auto own = options.dynamic_axes.find(names[i]);
        own != options.dynamic_axes.end()) {
      axes[i] = own->second;
    }
  }
  return axes;
}

// Checks a free dimension, and counts it from the first.
size_t checked_axis(const char* role, size_t port, const Shape& shape,
                    int64_t dim, const std::string& name) {
  if (dim < -std::ssize(shape) || dim >= std::ssize(shape)) {
    refuse("'", name, "' is to be dimension ", dim, " of ", role, " ", port,
           ", whose shape is ", shape);
  }
  if (name.empty() || !utf8_range::IsStructurallyValid(name)) {
    refuse("the name of dimension ", dim, " of ", role, " ", port,
           " is empty or not UTF-8");
  }
  return dim < 0 ? dim + shape.size() : dim;
}

// The inputs at any values of their free sizes.
class Inputs {
 public:
  Inputs(const Tensors& example, const Axes& axes) : example_(example) {
    for (size_t i = 0; i < example.size(); ++i) {
      const Shape shape = example[i].shape();
      for (const auto& [dim, name] : axes[i]) {
        const size_t d = checked_axis("input", i, shape, dim, name);
        const size_t number =
            std::ranges::find(free.names, name) - free.names.begin();
        if (number == free.names.size()) {
          free.names.push_back(name);
          free.example.push_back(shape[d]);
        }
        if (shape[d] != free.example[number]) {
          refuse("input ", i, " of shape ", shape, " does not have the ", name,
                 " of ", free.example[number],
                 " that came before; say in batch_dims or dynamic_axes which "
                 "dimensions have it");
        }
        if (shape[d] == 0) {
          refuse("the example's ", name, " is empty");
        }
        if (!places_.emplace(std::pair(i, d), number).second) {
          refuse("dynamic_axes names dimension ", d, " of input ", i, " twice");
        }
      }
    }
  }

  std::vector<Array> blanks(const onnx::Integers& point) const {
    std::vector<Array> all;
    for (const Tensor& input : example_) {
      Shape shape = input.shape();
      for (size_t d = 0; d < shape.size(); ++d) {
        if (const auto own = places_.find({all.size(), d});
            own != places_.end()) {
          shape[d] = point[own->second];
        }
      }
      check_shape("export_onnx", shape);
      all.push_back(
          Array::blank(row_major(shape), input.dtype(), input.device()));
    }
    return all;
  }

  onnx::FreeSizes free;

 private:
  const Tensors& example_;
  // For an input and a dimension, the number of its free size.
  std::map<std::pair<size_t, size_t>, size_t> places_;
};

// Gives the outputs' free dimensions the names of `dynamic_axes`.
void name_output_sizes(OnnxGraph& graph, const OnnxOptions& options) {
  const Axes axes = named_axes(
      onnx::port_names("output", options.output_names, graph.outputs.size()),
      options);
  for (size_t i = 0; i < axes.size(); ++i) {
    onnx::Port& port = graph.outputs[i];
    for (const auto& [dim, name] : axes[i]) {
      const size_t d = checked_axis("output", i, port.value.shape, dim, name);
      if (d < port.symbols.size() && !port.symbols[d].empty()) {
        port.symbols[d] = name;
      }
    }
  }
}

void refuse_unknown_ports(const OnnxGraph& graph, const OnnxOptions& options) {
  const auto inputs =
      onnx::port_names("input", options.input_names, graph.inputs.size());
  const auto outputs =
      onnx::port_names("output", options.output_names, graph.outputs.size());
  for (const auto& [name, axes] : options.dynamic_axes) {
    if (std::ranges::count(inputs, name) + std::ranges::count(outputs, name) ==
        0) {
      refuse("dynamic_axes has '", name, "', but the inputs are ",
             absl::StrJoin(inputs, ", "), " and the outputs ",
             absl::StrJoin(outputs, ", "));
    }
  }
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
  if (!options.dynamic_axes.empty() && !options.batch_dims.empty()) {
    refuse("give dynamic_axes or batch_dims, and not both");
  }
  const Inputs sized(
      inputs, options.dynamic_axes.empty()
                  ? batch_axes(inputs, options)
                  : named_axes(onnx::port_names("input", options.input_names,
                                                inputs.size()),
                               options));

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
    const auto record = [&](const onnx::Integers& point,
                            const onnx::WholeWeights& whole_weights) {
      return onnx::translate(f, sized.blanks(point), whole_weights);
    };
    OnnxGraph graph = record(sized.free.example, {});
    refuse_unknown_ports(graph, options);
    if (!sized.free.names.empty()) {
      graph = onnx::with_free_sizes(sized.free, record);
    }
    name_output_sizes(graph, options);
    onnx::write_model(graph,
                      module != nullptr ? module->state_dict() : StateDict(),
                      options, path);
  });
}

}  // namespace tandem::internal
