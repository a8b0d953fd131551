// Records one call as a `Graph` and computes nothing, for code that translates
// the graph and does not run it, as ONNX export does.
#pragma once

#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/graph.h"
#include "compiler/record/pending_trace.h"

namespace tandem::internal::compiler {

struct CapturedCall {
  // An argument or a result: a whole value, in row-major order.
  struct Port {
    int value;  // kNone if it has no elements.
    DType dtype;
    Shape shape;
  };

  Graph graph;
  std::vector<Port> arguments, results;
  std::vector<Scalar> immediates;  // As they were passed, before any rounding.
  Buffers buffers;  // Null but for the values that the call found in memory.
};

// A subclass says what a graph break means, and which routines it takes.
class Capture : public Recorder {
 public:
  void record(const OpCall& call) override;

  // `f` may read `arguments`, which are blank and row-major. Afterwards older
  // storages hold what they held before, and new ones have no value.
  CapturedCall run(const std::vector<Array>& arguments,
                   absl::FunctionRef<std::vector<Array>()> f) &&;

 private:
  PendingTrace trace_;
  std::vector<Scalar> scalars_;  // The ops' scalar operands, in order.
};

}  // namespace tandem::internal::compiler
