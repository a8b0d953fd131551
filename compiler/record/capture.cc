#include "compiler/record/capture.h"

#include "absl/cleanup/cleanup.h"
#include "tensor/ops/ops.h"

namespace tandem::internal::compiler {
namespace {

CapturedCall::Port port_of(const Array& array) {
  return {array.numel() > 0 ? array.storage()->value : kNone, array.dtype(),
          array.shape()};
}

}  // namespace

void Capture::record(const OpCall& call) {
  trace_.append(call, *this);
  for (const Operand& input : call.inputs) {
    if (input.array == nullptr) {
      scalars_.push_back(input.scalar);
    }
  }
}

CapturedCall Capture::run(const std::vector<Array>& arguments,
                          absl::FunctionRef<std::vector<Array>()> f) && {
  const absl::Cleanup discard = [&] { trace_.fail("it was only recorded"); };
  const RecorderScope scope(this);
  CapturedCall call;
  // A fill gives an argument a value that takes no memory. Its node is removed.
  for (const Array& argument : arguments) {
    initialize(argument, Scalar(0));
    call.arguments.push_back(port_of(argument));
  }
  const int64_t fills = trace_.op_count();
  std::vector<Array> copies;  // The graph's outputs are the storages that live.
  for (const Array& result : f()) {
    copies.push_back(copy(result, row_major(result.shape()), result.dtype()));
    call.results.push_back(port_of(copies.back()));
  }

  call.graph = decode_graph(trace_.close());
  call.buffers = trace_.buffers();
  call.immediates = {trace_.immediates().begin(), trace_.immediates().end()};
  std::vector<Graph::Node>& nodes = call.graph.nodes;
  auto scalar = scalars_.begin();
  for (const Graph::Node& node : nodes) {
    for (const ValueRef& input : node.inputs) {
      if (!input.is_array()) {
        call.immediates[input.immediate] = *scalar++;
      }
    }
  }
  nodes.erase(nodes.begin(), nodes.begin() + fills);
  return call;
}

}  // namespace tandem::internal::compiler
