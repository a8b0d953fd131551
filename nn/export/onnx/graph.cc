#include "nn/export/onnx/graph.h"

#include <algorithm>
#include <cstring>
#include <ranges>
#include <utility>

#include "tensor/ops/ops.h"

namespace tandem::internal::onnx {

std::string elements_of(const OnnxNode& constant) {
  const auto& [place, dtype, shape] = constant.result;
  const size_t width = size_of(dtype);
  std::string bytes(numel(shape) * width, '\0');
  if (constant.weight.defined()) {
    download(constant.weight, dtype, bytes.data(), "export_onnx");
  }
  for (size_t i = 0; i < constant.numbers.size(); ++i) {
    const int64_t word = scalar_word(constant.numbers[i], dtype);
    std::memcpy(&bytes[i * width], &word, width);
  }
  return bytes;
}

OnnxValue OnnxGraph::add(OnnxNode node) {
  node.result.node = static_cast<int>(nodes.size());
  return nodes.emplace_back(std::move(node)).result;
}

OnnxValue OnnxGraph::add(std::string type,
                         const std::vector<OnnxValue>& arguments, DType dtype,
                         const Shape& shape,
                         std::vector<Attribute> attributes) {
  OnnxNode node{OnnxNode::Kind::kOperator,
                {-1, dtype, shape},
                origin,
                std::move(type),
                {},
                std::move(attributes)};
  for (const OnnxValue& argument : arguments) {
    node.inputs.push_back(argument.node);
  }
  return add(std::move(node));
}

OnnxValue OnnxGraph::output(const OnnxValue& first, int64_t index, DType dtype,
                            const Shape& shape) {
  OnnxValue value = add("", {first}, dtype, shape, {{"index", index}});
  nodes.back().kind = OnnxNode::Kind::kOutput;
  return value;
}

OnnxValue OnnxGraph::omitted() {
  return add({OnnxNode::Kind::kOmitted, {.shape = {0}}, origin});
}

OnnxValue OnnxGraph::input(DType dtype, const Shape& shape) {
  inputs.push_back({add({OnnxNode::Kind::kInput, {-1, dtype, shape}, origin})});
  return inputs.back().value;
}

OnnxValue OnnxGraph::weight(const Array& array) {
  return add({.kind = OnnxNode::Kind::kWeight,
              .result = {-1, array.dtype(), array.shape()},
              .origin = origin,
              .weight = array});
}

OnnxValue OnnxGraph::scalar(Scalar number, DType dtype) {
  return add({.kind = OnnxNode::Kind::kNumbers,
              .result = {-1, dtype, {}},
              .origin = origin,
              .numbers = {number}});
}

OnnxValue OnnxGraph::sizes(const Integers& list) {
  return add({.kind = OnnxNode::Kind::kNumbers,
              .result = {-1, DType::kInt64, {std::ssize(list)}},
              .origin = origin,
              .numbers = {list.begin(), list.end()}});
}

OnnxValue OnnxGraph::map(std::string type,
                         const std::vector<OnnxValue>& arguments,
                         std::vector<Attribute> attributes,
                         std::optional<DType> dtype) {
  Shape shape;
  for (const OnnxValue& argument : arguments) {
    shape = broadcast_shapes("export_onnx", shape, argument.shape);
  }
  add(std::move(type), arguments, dtype.value_or(arguments.back().dtype), shape,
      std::move(attributes));
  nodes.back().is_pointwise = true;
  return nodes.back().result;
}

OnnxValue OnnxGraph::cast(const OnnxValue& x, DType dtype) {
  return x.dtype == dtype
             ? x
             : map("Cast", {x}, {{"to", element_type(dtype)}}, dtype);
}

OnnxValue OnnxGraph::expand(const OnnxValue& x, const Shape& shape) {
  if (numel(x.shape) == numel(shape) && numel(shape) > 0) {
    return reshape(x, shape);
  }
  // ONNX Runtime cannot expand bfloat16.
  return cast(add("Expand", {cast(x, widened(x.dtype)), sizes(integers(shape))},
                  widened(x.dtype), shape),
              x.dtype);
}

OnnxValue OnnxGraph::reshape(const OnnxValue& x, const Shape& shape) {
  if (x.shape == shape) {
    return x;
  }
  const OnnxNode& maker = nodes[x.node];
  const OnnxValue from =
      maker.type == "Reshape" ? nodes[maker.inputs[0]].result : x;
  return from.shape == shape
             ? from
             : add("Reshape", {from, sizes(integers(shape))}, x.dtype, shape);
}

OnnxValue OnnxGraph::transpose(const OnnxValue& x, const Shape& order) {
  Shape shape, moved;
  for (const int64_t d : order) {
    shape.push_back(x.shape[d]);
    if (x.shape[d] != 1) {
      moved.push_back(d);
    }
  }
  if (std::ranges::is_sorted(moved)) {
    return reshape(x, shape);
  }
  if (const OnnxNode& maker = nodes[x.node]; maker.type == "Transpose") {
    Shape both;
    for (const int64_t d : order) {
      both.push_back(std::get<Integers>(maker.attributes[0].value)[d]);
    }
    const OnnxValue from = nodes[maker.inputs[0]].result;
    return transpose(from, both);
  }
  return add("Transpose", {x}, x.dtype, shape, {{"perm", integers(order)}});
}

OnnxValue OnnxGraph::slice(const OnnxValue& x, int64_t axis, int64_t start,
                           int64_t count) {
  if (count == x.shape[axis]) {
    return x;
  }
  Shape shape = x.shape;
  shape[axis] = count;
  return add("Slice",
             {x, sizes({start}), sizes({start + count}), sizes({axis})},
             x.dtype, shape);
}

OnnxValue OnnxGraph::full(const Shape& shape, Scalar number, DType dtype) {
  return expand(scalar(number, dtype), shape);
}

OnnxValue OnnxGraph::range(int64_t count, int64_t step) {
  constexpr DType kType = DType::kInt64;
  return add(
      "Range",
      {scalar(0, kType), scalar(count * step, kType), scalar(step, kType)},
      kType, {count});
}

void OnnxGraph::prune() {
  std::vector<bool> needed(nodes.size());
  for (const Port& output : outputs) {
    needed[output.value.node] = true;
  }
  for (const OnnxNode& node : std::views::reverse(nodes)) {
    for (const int input : node.inputs) {
      needed[input] = needed[input] || needed[node.result.node];
    }
  }
  std::vector<int> places;
  for (OnnxNode& node : std::exchange(nodes, {})) {
    for (int& input : node.inputs) {
      input = places[input];
    }
    const bool kept =
        needed[node.result.node] || node.kind == OnnxNode::Kind::kInput;
    places.push_back(kept ? add(std::move(node)).node : -1);
  }
  for (Port& output : outputs) {
    output.value.node = places[output.value.node];
  }
}

int64_t element_type(DType dtype) {
  // clang-format off
  switch (dtype) {
    case DType::kFloat32:  return 1;
    case DType::kUInt8:    return 2;
    case DType::kInt8:     return 3;
    case DType::kInt16:    return 5;
    case DType::kInt32:    return 6;
    case DType::kInt64:    return 7;
    case DType::kBool:     return 9;
    case DType::kFloat16:  return 10;
    case DType::kFloat64:  return 11;
    case DType::kBFloat16: return 16;
  }
  // clang-format on
  fail_unsupported(dtype);
}

}  // namespace tandem::internal::onnx
