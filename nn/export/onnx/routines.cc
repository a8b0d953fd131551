// The reductions, and the routines that ONNX has an operator for. op.h
// describes their operands. Any other routine is exported as its composite.
#include <algorithm>

#include "nn/export/onnx/steps.h"

namespace tandem::internal::onnx {
namespace {

// Whether two nodes compute the same. Each use of an operand of a half type is
// widened by nodes of its own.
bool same_value(const OnnxGraph& graph, int a, int b) {
  const OnnxNode &x = graph.nodes[a], &y = graph.nodes[b];
  const auto number = [](Scalar scalar) { return scalar.to<double>(); };
  return a == b ||
         (x.kind == y.kind && x.kind != OnnxNode::Kind::kInput &&
          x.kind != OnnxNode::Kind::kWeight && x.type == y.type &&
          x.attributes == y.attributes &&
          std::ranges::equal(x.numbers, y.numbers, {}, number, number) &&
          std::ranges::equal(x.inputs, y.inputs, [&](int p, int q) {
            return same_value(graph, p, q);
          }));
}

class Routine {
 public:
  Routine(const OpNode& node, OnnxGraph& graph, Memory& memory)
      : node_(node),
        graph_(graph),
        memory_(memory),
        shape_(node.spec.output().layout.shape),
        dtype_(node.spec.output().dtype) {}

  void add() {
    switch (node_.spec.op) {
      case Op::kSum:
        return reduce("ReduceSum");
      case Op::kMax:
        return reduce("ReduceMax");
      case Op::kMatmul:
        return matmul();
      case Op::kConv:
      case Op::kConvInputGrad:
        return conv(node_.spec.op == Op::kConvInputGrad);
      case Op::kPoolSelect:
        return max_pool();
      case Op::kAvgPool: {
        const auto pool = node_.spec.attributes.as<AvgPoolAttributes>();
        return conv_or_pool("AveragePool", pool.window, {read(0)},
                            {{"count_include_pad", pool.counts_padding}});
      }
      case Op::kResample:
        return write(add_resampling(
            read(0), node_.spec.attributes.as<ResampleAttributes>(), graph_));
      case Op::kGather:
        return gather();
      case Op::kScatterAdd: {
        const OnnxValue picks = read_wide(0);
        return write(graph_.add(
            "ScatterElements",
            {graph_.full(shape_, 0, picks.dtype), read(1), picks}, picks.dtype,
            shape_, {{"axis", 1}, {"reduction", "add"}}));
      }
      case Op::kPutRows: {
        const OnnxValue picks = read(0);
        const OnnxValue rows = graph_.expand(
            graph_.reshape(read(1), {picks.shape[0], 1}), picks.shape);
        View table = output(0);
        table.value = node_.base;
        return write(graph_.add("ScatterElements",
                                {memory_.read(table), rows, picks}, dtype_,
                                shape_));
      }
      case Op::kArgsort: {
        const OnnxValue lines = read_wide(0);
        const OnnxValue best = graph_.add(
            "TopK", {lines, graph_.sizes({shape_[1]})}, lines.dtype, shape_,
            {{"largest",
              node_.spec.attributes.as<ArgsortAttributes>().descending}});
        return write(graph_.output(best, 1, dtype_, shape_));
      }
      case Op::kScan:
        return write(graph_.add(
            "CumSum", {read(0), graph_.scalar(1, DType::kInt64)}, dtype_,
            shape_,
            {{"reverse",
              node_.spec.attributes.as<ScanAttributes>().reversed}}));
      case Op::kRecurrent:
        return recurrent();
      default:
        refuse(info(node_.spec.op).name, " has no counterpart in ONNX");
    }
  }

 private:
  View input(size_t i) const {
    return memory_.view(node_.inputs[i], node_.spec.inputs[i]);
  }
  View output(size_t i) const {
    return memory_.view(node_.outputs[i], node_.spec.outputs[i]);
  }
  OnnxValue read(size_t i) { return memory_.read(input(i)); }
  OnnxValue read_wide(size_t i) {
    return graph_.cast(read(i), working_type(node_.spec.dtype));
  }
  void write(const OnnxValue& value) { memory_.write(output(0), value); }

  void reduce(const char* type) {
    const OnnxValue x = read_wide(0);
    Integers axes;
    for (int64_t d = 0; d < std::ssize(shape_); ++d) {
      if (shape_[d] != x.shape[d]) {
        axes.push_back(d);
      }
    }
    write(graph_.add(type, {x, graph_.sizes(axes)}, x.dtype, shape_));
  }

  // One matrix is given without its batch dimension, as runtimes expect a
  // weight.
  void matmul() {
    const auto matrices = [](View view) {
      if (const auto [shape, strides] = view.layout; shape[0] == 1) {
        view.layout = {{shape[1], shape[2]}, {strides[1], strides[2]}};
      }
      return view;
    };
    const DType dtype = working_type(dtype_);
    const auto factor = [&](size_t i) {
      return graph_.cast(memory_.read(matrices(input(i))), dtype);
    };
    const View product = matrices(output(0));
    memory_.write(product, graph_.add("MatMul", {factor(0), factor(1)}, dtype,
                                      product.layout.shape));
  }

  void conv_or_pool(const char* type, const Window& window,
                    const std::vector<OnnxValue>& in,
                    std::vector<Attribute> attributes) {
    const auto both = [](Size2d size) {
      return Integers{size.height, size.width};
    };
    const auto [above, beside] = window.padding;
    attributes.push_back({"kernel_shape", both(window.kernel)});
    attributes.push_back({"strides", both(window.stride)});
    if (window.dilation != Size2d(1)) {  // AveragePool has none.
      attributes.push_back({"dilations", both(window.dilation)});
    }
    attributes.push_back({"pads", Integers{above, beside, above, beside}});
    write(graph_.add(type, in, dtype_, shape_, std::move(attributes)));
  }

  void conv(bool transposed) {
    require_float32(transposed ? "conv_transpose2d" : "conv2d", dtype_);
    const Window window = node_.spec.attributes.as<ConvAttributes>().window;
    std::vector<Attribute> attributes{{"group", window.groups}};
    if (transposed) {
      Integers extra;
      for (const size_t axis : {0, 1}) {
        const int64_t reached =
            (input(0).layout.shape[2 + axis] - 1) * window.stride[axis] +
            (window.kernel[axis] - 1) * window.dilation[axis] + 1;
        extra.push_back(shape_[2 + axis] + 2 * window.padding[axis] - reached);
      }
      attributes.push_back({"output_padding", extra});
    }
    conv_or_pool(transposed ? "ConvTranspose" : "Conv", window,
                 {read(0), read(1)}, std::move(attributes));
  }

  void max_pool() {
    const OnnxValue image = read(1);
    if (!is_floating(dtype_) && dtype_ != DType::kUInt8) {
      refuse("max_pool2d cannot be exported in ", dtype_);
    }
    if (!same_value(graph_, read(0).node, image.node)) {
      refuse("pool_select, in a backward pass, has no counterpart in ONNX");
    }
    conv_or_pool("MaxPool", node_.spec.attributes.as<Window>(), {image}, {});
  }

  void gather() {
    const OnnxValue indices = memory_.read_unexpanded(input(1));
    const bool takes_lines = indices.shape == Shape{1, shape_[1], 1};
    const OnnxValue places = takes_lines ? graph_.reshape(indices, {shape_[1]})
                                         : graph_.expand(indices, shape_);
    write(graph_.add(takes_lines ? "Gather" : "GatherElements",
                     {read(0), places}, dtype_, shape_, {{"axis", 1}}));
  }

  // One LSTM, GRU or RNN operator, whatever the length of the sequence.
  void recurrent() {
    const auto layer = node_.spec.attributes.as<RecurrentAttributes>();
    const bool is_lstm = layer.cell == RecurrentCell::kLSTM;
    const bool is_gru = layer.cell == RecurrentCell::kGRU;
    const int64_t steps = shape_[0], hidden = shape_.back();
    const Shape state{1, numel(shape_) / steps / hidden, hidden};
    // Where each of ONNX's gates is among PyTorch's.
    const Integers order = is_lstm  ? Integers{0, 3, 1, 2}
                           : is_gru ? Integers{1, 0, 2}
                                    : Integers{0};
    const auto reordered = [&](size_t i) {
      const OnnxValue rows = read(i);
      Shape shape = rows.shape;
      shape.insert(shape.begin(), 1);
      const Shape gates{std::ssize(order), numel(shape) / std::ssize(order)};
      return graph_.reshape(
          graph_.add("Gather",
                     {graph_.reshape(rows, gates), graph_.sizes(order)}, dtype_,
                     gates),
          shape);
    };
    const size_t weights =
        node_.outputs.size();  // The first input that is one.
    std::vector<OnnxValue> in{
        graph_.reshape(read(0),
                       {steps, state[1], input(0).layout.shape.back()}),
        reordered(weights), reordered(weights + 1),
        layer.has_biases != 0
            ? graph_.add(
                  "Concat", {reordered(weights + 2), reordered(weights + 3)},
                  dtype_, {1, 2 * std::ssize(order) * hidden}, {{"axis", 1}})
            : graph_.omitted(),
        layer.has_lengths != 0
            ? graph_.cast(read(node_.inputs.size() - 1), DType::kInt32)
            : graph_.omitted()};
    for (size_t i = 1; i < weights; ++i) {
      in.push_back(graph_.reshape(read(i), state));
    }
    std::vector<Attribute> attributes{
        {"hidden_size", hidden},
        {"direction", layer.reversed != 0 ? "reverse" : "forward"}};
    if (is_gru) {
      attributes.push_back({"linear_before_reset", 1});
    } else if (layer.cell == RecurrentCell::kReLU) {
      attributes.push_back({"activations", std::vector<std::string>{"Relu"}});
    }
    const OnnxValue all =
        graph_.add(is_lstm  ? "LSTM"
                   : is_gru ? "GRU"
                            : "RNN",
                   in, dtype_, {steps, 1, state[1], hidden}, attributes);
    write(all);
    for (int64_t i = 1; i < std::ssize(node_.outputs); ++i) {
      memory_.write(output(i), graph_.output(all, i, dtype_, state));
    }
  }

  const OpNode& node_;
  OnnxGraph& graph_;
  Memory& memory_;
  Shape shape_;  // Of the first output, as is the type.
  DType dtype_;
};

}  // namespace

bool has_onnx_form(const OpCall& call) {
  if (call.op == Op::kRecurrent) {
    // ONNX has no projection, and ONNX Runtime no other type.
    return call.attributes.as<RecurrentAttributes>().has_projection == 0 &&
           call.dtype == DType::kFloat32;
  }
  if (call.op == Op::kResample) {
    const auto resampling = call.attributes.as<ResampleAttributes>();
    return resampling.transposed == 0 &&
           resampling.mode != Resampling::kConstant;
  }
  return call.op == Op::kArgsort ||
         (call.op == Op::kAvgPool && call.dtype == DType::kFloat32) ||
         (call.op == Op::kScan && call.inputs.size() == 1);  // A running sum.
}

void add_routine(const OpNode& node, OnnxGraph& graph, Memory& memory) {
  Routine(node, graph, memory).add();
}

}  // namespace tandem::internal::onnx
