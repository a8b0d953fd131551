#include <climits>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "autograd/tape/tensor_impl.h"
#include "nn/export/onnx/steps.h"
#include "nn/io/file/atomic_file.h"
#include "onnx.pb.h"
#include "utf8_validity.h"

namespace tandem::internal::onnx {
namespace {

// ONNX Runtime has read these since its version 1.14.
constexpr int64_t kIrVersion = 8;
constexpr int64_t kOperatorSet = 18;

// No two values may have the same name.
class Names {
 public:
  std::vector<std::string> for_ports(const char* role,
                                     std::vector<std::string> given,
                                     size_t count) {
    given = port_names(role, std::move(given), count);
    for (const std::string& name : given) {
      if (name.empty() || !utf8_range::IsStructurallyValid(name) ||
          !taken_.insert(name).second) {
        refuse("the ", role, " name '", name,
               "' is empty, not UTF-8, or used twice");
      }
    }
    return given;
  }

  std::string like(const std::string& wish) {
    std::string name = wish;
    while (!taken_.insert(name).second) {
      name = absl::StrCat(wish, "_", ++counts_[wish]);
    }
    return name;
  }

 private:
  std::set<std::string> taken_;
  std::map<std::string, int64_t> counts_;
};

void check_size(size_t bytes) {
  if (bytes > INT_MAX) {
    refuse("the model takes ", bytes,
           " bytes, but one ONNX file holds at most 2 GiB");
  }
}

void fill(wire::Port& out, const std::string& name, const Port& port) {
  out.set_name(name);
  wire::Port::TensorType& type = *out.mutable_type()->mutable_tensor();
  type.set_element_type(element_type(port.value.dtype));
  wire::Port::Shape& shape = *type.mutable_shape();
  for (size_t d = 0; d < port.value.shape.size(); ++d) {
    if (d < port.symbols.size() && !port.symbols[d].empty()) {
      shape.add_dimensions()->set_symbol(port.symbols[d]);
    } else {
      shape.add_dimensions()->set_size(port.value.shape[d]);
    }
  }
}

void fill(wire::Attribute& out, const Attribute& attribute) {
  out.set_name(attribute.name);
  if (const auto* integer = std::get_if<int64_t>(&attribute.value)) {
    out.set_kind(wire::Attribute::INTEGER);
    out.set_integer(*integer);
  } else if (const auto* list = std::get_if<Integers>(&attribute.value)) {
    out.set_kind(wire::Attribute::INTEGERS);
    out.mutable_integers()->Assign(list->begin(), list->end());
  } else if (const auto* texts =
                 std::get_if<std::vector<std::string>>(&attribute.value)) {
    out.set_kind(wire::Attribute::TEXTS);
    out.mutable_texts()->Assign(texts->begin(), texts->end());
  } else {
    out.set_kind(wire::Attribute::TEXT);
    out.set_text(std::get<std::string>(attribute.value));
  }
}

void fill(wire::Initializer& out, const std::string& name,
          const OnnxNode& node) {
  const auto& [place, dtype, shape] = node.result;
  out.set_name(name);
  out.set_element_type(element_type(dtype));
  out.mutable_sizes()->Assign(shape.begin(), shape.end());
  out.set_elements(elements_of(node));
}

}  // namespace

std::vector<std::string> port_names(const char* role,
                                    std::vector<std::string> given,
                                    size_t count) {
  if (!given.empty() && given.size() != count) {
    refuse(role, "_names has ", given.size(), " names, but the number of ",
           role, "s is ", count);
  }
  while (given.size() < count) {
    given.push_back(count == 1 ? role : absl::StrCat(role, "_", given.size()));
  }
  return given;
}

void write_model(const OnnxGraph& graph, const StateDict& state,
                 const OnnxOptions& options, const std::string& path) {
  size_t weight_bytes = 0;
  for (const OnnxNode& node : graph.nodes) {
    weight_bytes += node.weight.defined()
                        ? node.weight.numel() * size_of(node.weight.dtype())
                        : 0;
  }
  check_size(weight_bytes);
  std::map<const Buffer*, std::string> keys;
  for (const auto& [key, tensor] : state) {
    if (!key.empty() && utf8_range::IsStructurallyValid(key)) {
      keys.emplace(array_of(tensor).storage()->buffer.get(), key);
    }
  }

  wire::Model model;
  model.set_ir_version(kIrVersion);
  model.set_producer_name("Tandem");
  model.mutable_operator_set()->set_version(kOperatorSet);
  wire::Graph& out = *model.mutable_graph();
  out.set_name("main");

  Names names;
  std::vector<std::string> name_of =
      names.for_ports("input", options.input_names, graph.inputs.size());
  const std::vector<std::string> output_names =
      names.for_ports("output", options.output_names, graph.outputs.size());
  std::vector<wire::Node*> operators(graph.nodes.size());
  for (const OnnxNode& node : graph.nodes) {
    if (node.kind == OnnxNode::Kind::kInput) {
      fill(*out.add_inputs(), name_of[node.result.node],
           graph.inputs[node.result.node]);
    } else if (node.kind == OnnxNode::Kind::kOperator) {
      wire::Node& added = *out.add_nodes();
      added.set_type(node.type);
      for (const int input : node.inputs) {
        added.add_inputs(name_of[input]);
      }
      operators[node.result.node] = &added;
      added.add_outputs(name_of.emplace_back(names.like(node.type)));
      for (const Attribute& attribute : node.attributes) {
        fill(*added.add_attributes(), attribute);
      }
    } else if (node.kind == OnnxNode::Kind::kOutput) {
      wire::Node& maker = *operators[node.inputs[0]];
      const int64_t index = std::get<int64_t>(node.attributes[0].value);
      while (maker.outputs_size() <= index) {
        maker.add_outputs();
      }
      maker.set_outputs(index, name_of.emplace_back(names.like(maker.type())));
    } else if (node.kind == OnnxNode::Kind::kOmitted) {
      name_of.emplace_back();
    } else {
      const auto key = node.weight.defined()
                           ? keys.find(node.weight.storage()->buffer.get())
                           : keys.end();
      name_of.push_back(
          names.like(key != keys.end() ? key->second : "constant"));
      fill(*out.add_initializers(), name_of.back(), node);
    }
  }
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    wire::Node& naming = *out.add_nodes();
    naming.set_type("Identity");
    naming.add_inputs(name_of[graph.outputs[i].value.node]);
    naming.add_outputs(output_names[i]);
    fill(*out.add_outputs(), output_names[i], graph.outputs[i]);
  }
  check_size(model.ByteSizeLong());
  write_file("export_onnx", path, model.SerializeAsString());
}

}  // namespace tandem::internal::onnx
