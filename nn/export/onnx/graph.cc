#include "nn/export/onnx/graph.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace tandem::internal::onnx {
namespace {

Shape common_shape(const std::vector<Value>& arguments) {
  Shape shape;
  for (const Value& argument : arguments) {
    shape = broadcast_shapes("export_onnx", shape, argument.shape);
  }
  return shape;
}

}  // namespace

Value Graph::add(Node node) {
  node.result.node = static_cast<int>(nodes.size());
  return nodes.emplace_back(std::move(node)).result;
}

Value Graph::add(std::string type, const std::vector<Value>& arguments,
                 DType dtype, const Shape& shape,
                 std::vector<Attribute> attributes) {
  Node node{
      Node::Kind::kOperator, {-1, dtype, shape}, origin, std::move(type), {},
      std::move(attributes)};
  for (const Value& argument : arguments) {
    node.inputs.push_back(argument.node);
  }
  return add(std::move(node));
}

Value Graph::input(DType dtype, const Shape& shape) {
  inputs.push_back({add({Node::Kind::kInput, {-1, dtype, shape}, origin})});
  return inputs.back().value;
}

Value Graph::weight(const Array& array) {
  return add({.kind = Node::Kind::kWeight,
              .result = {-1, array.dtype(), array.shape()},
              .origin = origin,
              .weight = array});
}

Value Graph::scalar(Scalar number, DType dtype) {
  return add({.kind = Node::Kind::kNumbers,
              .result = {-1, dtype, {}},
              .origin = origin,
              .numbers = {number}});
}

Value Graph::sizes(const Integers& list) {
  return add({.kind = Node::Kind::kNumbers,
              .result = {-1, DType::kInt64, {std::ssize(list)}},
              .origin = origin,
              .numbers = {list.begin(), list.end()}});
}

Value Graph::map(std::string type, const std::vector<Value>& arguments,
                 std::vector<Attribute> attributes) {
  return add(std::move(type), arguments, arguments.back().dtype,
             common_shape(arguments), std::move(attributes));
}

Value Graph::test(std::string type, const std::vector<Value>& arguments) {
  return add(std::move(type), arguments, DType::kBool, common_shape(arguments));
}

Value Graph::cast(const Value& x, DType dtype) {
  return x.dtype == dtype
             ? x
             : add("Cast", {x}, dtype, x.shape, {{"to", element_type(dtype)}});
}

Value Graph::expand(const Value& x, const Shape& shape) {
  if (numel(x.shape) == numel(shape) && numel(shape) > 0) {
    return reshape(x, shape);
  }
  // ONNX Runtime cannot expand bfloat16.
  return cast(add("Expand", {cast(x, widened(x.dtype)), sizes(integers(shape))},
                  widened(x.dtype), shape),
              x.dtype);
}

Value Graph::reshape(const Value& x, const Shape& shape) {
  if (x.shape == shape) {
    return x;
  }
  const Node& maker = nodes[x.node];
  const Value from =
      maker.type == "Reshape" ? nodes[maker.inputs[0]].result : x;
  return from.shape == shape
             ? from
             : add("Reshape", {from, sizes(integers(shape))}, x.dtype, shape);
}

Value Graph::transpose(const Value& x, const Shape& order) {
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
  if (const Node& maker = nodes[x.node]; maker.type == "Transpose") {
    Shape both;
    for (const int64_t d : order) {
      both.push_back(std::get<Integers>(maker.attributes[0].value)[d]);
    }
    const Value from = nodes[maker.inputs[0]].result;
    return transpose(from, both);
  }
  return add("Transpose", {x}, x.dtype, shape, {{"perm", integers(order)}});
}

Value Graph::slice(const Value& x, int64_t axis, int64_t start, int64_t count) {
  if (count == x.shape[axis]) {
    return x;
  }
  Shape shape = x.shape;
  shape[axis] = count;
  return add("Slice",
             {x, sizes({start}), sizes({start + count}), sizes({axis})},
             x.dtype, shape);
}

Value Graph::full(const Shape& shape, Scalar number, DType dtype) {
  return expand(scalar(number, dtype), shape);
}

Value Graph::range(int64_t count, int64_t step) {
  constexpr DType kType = DType::kInt64;
  return add(
      "Range",
      {scalar(0, kType), scalar(count * step, kType), scalar(step, kType)},
      kType, {count});
}

void Graph::prune() {
  std::vector<bool> needed(nodes.size());
  for (const Port& output : outputs) {
    needed[output.value.node] = true;
  }
  for (const Node& node : std::views::reverse(nodes)) {
    for (const int input : node.inputs) {
      needed[input] = needed[input] || needed[node.result.node];
    }
  }
  std::vector<int> places;
  for (Node& node : std::exchange(nodes, {})) {
    for (int& input : node.inputs) {
      input = places[input];
    }
    const bool kept =
        needed[node.result.node] || node.kind == Node::Kind::kInput;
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
