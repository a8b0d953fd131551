// The reductions and the routines. op.h describes their operands.
#include <algorithm>
#include <cmath>

#include "nn/export/onnx/primitives.h"
#include "tensor/ir/resampling.h"

namespace tandem::internal::onnx {
namespace {

// A half type's operands are each widened by nodes of their own.
bool same_value(const Graph& graph, int a, int b) {
  const Node &x = graph.nodes[a], &y = graph.nodes[b];
  const auto number = [](Scalar scalar) { return scalar.to<double>(); };
  return a == b ||
         (x.kind == y.kind && x.kind != Node::Kind::kInput &&
          x.kind != Node::Kind::kWeight && x.type == y.type &&
          x.attributes == y.attributes &&
          std::ranges::equal(x.numbers, y.numbers, {}, number, number) &&
          std::ranges::equal(x.inputs, y.inputs, [&](int p, int q) {
            return same_value(graph, p, q);
          }));
}

class Routine {
 public:
  Routine(const OpCall& call, Graph& graph, Memory& memory)
      : call_(call),
        graph_(graph),
        memory_(memory),
        shape_(call.output().shape()),
        dtype_(call.output().dtype()) {}

  void add();

 private:
  const Array& operand(size_t i) const { return *call_.inputs[i].array; }
  Value read(size_t i) { return memory_.read(operand(i)); }
  Value read_wide(size_t i) {
    return graph_.cast(read(i), working_type(call_.dtype));
  }
  Value number(Scalar value) { return graph_.scalar(value, call_.dtype); }
  void write(const Value& value) { memory_.write(call_.output(), value); }

  template <class T>
  Value table(const std::vector<T>& values, const Shape& shape) {
    return graph_.weight(
        Array::upload(values.data(), shape, dtype_of<T>(), Device::cpu()));
  }

  Value product(const Value& a, const Value& b) {
    Shape shape = a.shape;
    shape.back() = b.shape.back();
    return graph_.add("MatMul", {a, b}, a.dtype, shape);
  }

  Value reduce(const char* type, const Value& x, const Shape& shape) {
    Integers axes;
    for (int64_t d = 0; d < std::ssize(shape); ++d) {
      if (shape[d] != x.shape[d]) {
        axes.push_back(d);
      }
    }
    return graph_.add(type, {x, graph_.sizes(axes)}, x.dtype, shape);
  }

  void matmul();
  void slide(const char* type, const Window& window,
             const std::vector<Value>& in, std::vector<Attribute> attributes);
  void conv(bool transposed);
  void max_pool();
  void gather();
  void extremum();
  void scan();
  void attention();
  void resample();

  const OpCall& call_;
  Graph& graph_;
  Memory& memory_;
  Shape shape_;  // Of the first output, as is the type.
  DType dtype_;
};

// One matrix is given without its batch dimension, as runtimes expect a weight.
void Routine::matmul() {
  const auto matrices = [&](const Array& array) {
    const Shape &shape = array.shape(), &strides = array.strides();
    return shape[0] == 1
               ? array.view({{shape[1], shape[2]}, {strides[1], strides[2]}})
               : array;
  };
  const auto factor = [&](size_t i) {
    return graph_.cast(memory_.read(matrices(operand(i))),
                       working_type(dtype_));
  };
  const Value left = factor(0);
  memory_.write(matrices(call_.output()), product(left, factor(1)));
}

void Routine::slide(const char* type, const Window& window,
                    const std::vector<Value>& in,
                    std::vector<Attribute> attributes) {
  const auto both = [](Size2d size) {
    return Integers{size.height, size.width};
  };
  const auto [above, beside] = window.padding;
  attributes.push_back({"kernel_shape", both(window.kernel)});
  attributes.push_back({"strides", both(window.stride)});
  attributes.push_back({"dilations", both(window.dilation)});
  attributes.push_back({"pads", Integers{above, beside, above, beside}});
  write(graph_.add(type, in, dtype_, shape_, std::move(attributes)));
}

void Routine::conv(bool transposed) {
  require_float32(call_, transposed ? "conv_transpose2d" : "conv2d");
  const Window window = call_.attributes.as<ConvAttributes>().window;
  std::vector<Attribute> attributes{{"group", window.groups}};
  if (transposed) {
    Integers extra;
    for (const size_t axis : {0, 1}) {
      const int64_t reached =
          (operand(0).shape()[2 + axis] - 1) * window.stride[axis] +
          (window.kernel[axis] - 1) * window.dilation[axis] + 1;
      extra.push_back(shape_[2 + axis] + 2 * window.padding[axis] - reached);
    }
    attributes.push_back({"output_padding", extra});
  }
  slide(transposed ? "ConvTranspose" : "Conv", window, {read(0), read(1)},
        std::move(attributes));
}

void Routine::max_pool() {
  const Value image = read(1);
  if (!is_floating(dtype_) && dtype_ != DType::kUInt8) {
    refuse("max_pool2d cannot be exported in ", dtype_);
  }
  if (!same_value(graph_, read(0).node, image.node)) {
    refuse("pool_select, in a backward pass, has no counterpart in ONNX");
  }
  slide("MaxPool", call_.attributes.as<Window>(), {image}, {});
}

void Routine::gather() {
  const Value indices = memory_.read_unexpanded(operand(1));
  const bool takes_lines = indices.shape == Shape{1, shape_[1], 1};
  const Value places = takes_lines ? graph_.reshape(indices, {shape_[1]})
                                   : graph_.expand(indices, shape_);
  write(graph_.add(takes_lines ? "Gather" : "GatherElements", {read(0), places},
                   dtype_, shape_, {{"axis", 1}}));
}

void Routine::extremum() {
  const Value lines = read_wide(0);
  const bool smallest = call_.attributes.as<ExtremumAttributes>().smallest != 0;
  const Value places = graph_.add(smallest ? "ArgMin" : "ArgMax", {lines},
                                  DType::kInt64, shape_, {{"axis", 1}});
  write(graph_.add("GatherElements", {lines, places}, lines.dtype, shape_,
                   {{"axis", 1}}));
  memory_.write(call_.outputs[1], places);
}

// With factors it is Hillis and Steele's scan: each round joins every stretch
// of the recurrence to the one before it, which doubles their length.
void Routine::scan() {
  const int64_t reversed = call_.attributes.as<ScanAttributes>().reversed;
  Value terms = read(0);
  if (call_.inputs.size() == 1) {
    return write(graph_.add("CumSum", {terms, graph_.scalar(1, DType::kInt64)},
                            dtype_, shape_, {{"reverse", reversed}}));
  }
  Value factors = read(1);
  const int64_t size = shape_[1];
  for (int64_t length = 1; length < size; length *= 2) {
    const auto earlier = [&](const Value& x, Scalar border) {
      const Value rest = graph_.slice(x, 1, reversed * length, size - length);
      const Value edge =
          graph_.full({shape_[0], length, shape_[2]}, border, dtype_);
      return graph_.add(
          "Concat",
          reversed != 0 ? std::vector{rest, edge} : std::vector{edge, rest},
          dtype_, shape_, {{"axis", 1}});
    };
    terms = graph_.map(
        "Add", {terms, graph_.map("Mul", {factors, earlier(terms, 0)})});
    factors = graph_.map("Mul", {factors, earlier(factors, 1)});
  }
  write(terms);
}

// Only the gradient reads the second output.
void Routine::attention() {
  const auto attributes = call_.attributes.as<AttentionAttributes>();
  if (attributes.dropout > 0) {
    refuse_random("attention with dropout");
  }
  const Value query = read(0);
  Value scores = product(query, graph_.transpose(read(1), {0, 1, 3, 2}));
  scores = graph_.map("Mul", {scores, number(attributes.scale)});
  if (attributes.has_bias != 0) {
    scores = graph_.map("Add", {scores, memory_.read_unexpanded(operand(3))});
  }
  const auto [queries, keys] = std::pair(scores.shape[2], scores.shape[3]);
  if (attributes.causal != 0) {
    const Value is_later = graph_.test(
        "Less", {graph_.reshape(graph_.range(queries), {queries, 1}),
                 graph_.range(keys)});
    scores = graph_.map("Where", {is_later, number(-INFINITY), scores});
  }
  Value weights = graph_.map("Softmax", {scores});
  if (attributes.has_bias != 0) {  // A query that sees no key gets zeros.
    Shape each = scores.shape;
    each.back() = 1;
    const Value best = keys > 1 ? reduce("ReduceMax", scores, each) : scores;
    weights = graph_.map(
        "Where",
        {graph_.test("Equal", {best, number(-INFINITY)}), number(0), weights});
  }
  write(graph_.transpose(product(weights, read(2)), {0, 2, 1, 3}));
}

// Gathering by Tandem's own tables leaves no doubt about rounding or borders.
void Routine::resample() {
  const auto [mode, height, width, fill, transposed] =
      call_.attributes.as<ResampleAttributes>();
  if (transposed != 0) {
    refuse("the gradient of resample has no counterpart in ONNX");
  }
  if (mode == Resampling::kConstant) {
    const auto after = [](const ResampledAxis& axis) {
      return axis.to - axis.from - axis.before;
    };
    const Value x = read_wide(0);
    const Value pads = graph_.sizes(
        {0, height.before, width.before, 0, 0, after(height), after(width), 0});
    return write(graph_.add(
        "Pad", {x, pads, graph_.cast(number(fill), x.dtype)}, x.dtype, shape_));
  }
  Value x = read(0);
  for (const int64_t d : {2, 1}) {
    const ResampledAxis& axis = d == 2 ? width : height;
    if (axis.from == 1 && axis.to == 1) {
      continue;
    }
    const LineSources sources = line_sources(mode, axis);
    Shape shape = x.shape;
    shape[d] = axis.to;
    const auto lines = [&, from = x](const Integers& places) {
      return graph_.add("Gather", {from, table(places, {axis.to})}, dtype_,
                        shape, {{"axis", d}});
    };
    x = lines(sources.lower);
    if (!sources.upper.empty()) {
      const Value weights = table(
          sources.weights, d == 2 ? Shape{axis.to, 1} : Shape{axis.to, 1, 1});
      const Value rise = graph_.map("Sub", {lines(sources.upper), x});
      x = graph_.map(
          "Add", {x, graph_.map("Mul", {rise, graph_.cast(weights, dtype_)})});
    }
  }
  write(x);
}

void Routine::add() {
  switch (call_.op) {
    case Op::kSum:
      return write(reduce("ReduceSum", read_wide(0), shape_));
    case Op::kMax:
      return write(reduce("ReduceMax", read_wide(0), shape_));
    case Op::kMatmul:
      return matmul();
    case Op::kConv:
    case Op::kConvInputGrad:
      return conv(call_.op == Op::kConvInputGrad);
    case Op::kPoolSelect:
      return max_pool();
    case Op::kGather:
      return gather();
    case Op::kScatterAdd: {
      const Value picks = read_wide(0);
      return write(
          graph_.add("ScatterElements",
                     {graph_.full(shape_, 0, picks.dtype), read(1), picks},
                     picks.dtype, shape_, {{"axis", 1}, {"reduction", "add"}}));
    }
    case Op::kPutRows: {
      const Value picks = read(0);
      const Value rows = graph_.expand(
          graph_.reshape(read(1), {picks.shape[0], 1}), picks.shape);
      return write(graph_.add("ScatterElements",
                              {memory_.read(call_.output()), rows, picks},
                              dtype_, shape_));
    }
    case Op::kExtremum:
      return extremum();
    case Op::kArgsort:
      return write(graph_.add(
          "TopK", {read_wide(0), graph_.sizes({shape_[1]})}, dtype_, shape_,
          {{"largest", call_.attributes.as<ArgsortAttributes>().descending}}));
    case Op::kScan:
      return scan();
    case Op::kAttention:
      return attention();
    case Op::kResample:
      return resample();
    case Op::kCheckRange:  // ONNX has no way to raise an error.
      return;
    default:
      refuse(info(call_.op).name, " has no counterpart in ONNX");
  }
}

}  // namespace

void add_routine(const OpCall& call, Graph& graph, Memory& memory) {
  Routine(call, graph, memory).add();
}

}  // namespace tandem::internal::onnx
