#include "compiler/record/plan_key.h"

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
  int next() { return static_cast<int>(*cursor_++); }

  void decode_node() {
    Graph::Node node{decode(cursor_)};
    const int index = next();
    const Device device = index < 0 ? Device::cpu() : Device::cuda(index);
    const int previous = next();
    for (const OperandType& output : node.spec.outputs) {
      node.outputs.push_back(decode_ref(output.dtype, device, kNone));
    }
    for (const OperandType& operand : node.spec.inputs) {
      node.inputs.push_back(
          operand.is_scalar
              ? ValueRef{kNone, immediates_++}
              : decode_ref(operand.dtype, device, node.output().immediate));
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

  ValueRef decode_ref(DType dtype, Device device, int output_immediate) {
    const int value = next();
    const int64_t size = *cursor_++;
    if (value >= std::ssize(graph.values)) {
      graph.values.resize(value + 1, {dtype, 0, device, kNone});
    }
    if (graph.values[value].size == 0) {
      graph.values[value] = {dtype, size, device, value};
    }
    const auto reach = static_cast<Reach>(next());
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
