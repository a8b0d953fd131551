#include "compiler/record/plan_key.h"

#include <bit>
#include <utility>

namespace tandem::internal::compiler {
namespace {

class Decoder {
 public:
  explicit Decoder(const Key& key) : cursor_(key.data()) {
    const int64_t* end = key.data() + key.size() - 1;
    const int64_t* outputs = end - *end;
    while (cursor_ != outputs) {
      decode_node();
    }
    graph.outputs.assign(outputs, end);
    const std::vector<int> producers = graph.producers();
    for (size_t value = 0; value < producers.size(); ++value) {
      graph.values[value].is_input = producers[value] == kNone;
    }
  }

  Graph graph;

 private:
  Fields next() { return std::bit_cast<Fields>(*cursor_++); }

  void decode_node() {
    Graph::Node node{decode(cursor_)};
    const auto [index, unused, previous] = next();
    const Device device = index < 0 ? Device::cpu() : Device::cuda(index);
    for (const OperandType& output : node.spec.outputs) {
      node.outputs.push_back(decode_ref(output, device, kNone));
    }
    for (const OperandType& operand : node.spec.inputs) {
      node.inputs.push_back(
          operand.is_scalar
              ? ValueRef{kNone, immediates_++}
              : decode_ref(operand, device, node.output().immediate));
    }
    if (previous != kNone) {
      Value& output = graph.values[node.output().value];
      if (graph.values[previous].size == 0) {
        graph.values[previous] = {output.dtype, output.size, device, previous};
      }
      output.storage = graph.values[previous].storage;
      node.base = node.output().is_whole() ? kNone : previous;
    }
    graph.nodes.push_back(std::move(node));
  }

  ValueRef decode_ref(const OperandType& type, Device device,
                      int output_immediate) {
    const auto [how_far, unused, value] = next();
    const auto reach = static_cast<Reach>(how_far);
    const int64_t size =
        reach == Reach::kWhole ? distinct(type.layout) : *cursor_++;
    const DType dtype = type.dtype;
    if (value >= std::ssize(graph.values)) {
      graph.values.resize(value + 1, {dtype, 0, device, kNone});
    }
    if (graph.values[value].size == 0) {
      graph.values[value] = {dtype, size, device, value};
    }
    return {value, reach == Reach::kWhole  ? kNone
                   : reach == Reach::kPart ? immediates_++
                                           : output_immediate};
  }

  const int64_t* cursor_;
  int immediates_ = 0;
};

}  // namespace

Graph decode_graph(const Key& key) { return Decoder(key).graph; }

}  // namespace tandem::internal::compiler
