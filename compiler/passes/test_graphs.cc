#include "compiler/passes/test_graphs.h"

#include "compiler/record/pending_trace.h"

namespace tandem::internal::compiler {
namespace {

class Tracer final : public Recorder {
 public:
  void record(const OpCall& call) override { trace.append(call, *this); }
  void interrupt(const char* reason) override { throw Error(reason); }

  PendingTrace trace;
};

std::string describe(const Task& task) {
  std::string text;
  if (task.stages.empty()) {
    for (Op op : task.ops) {
      text.append(text.empty() ? "" : " ").append(info(op).name);
    }
    return text;
  }
  for (const Task& stage : task.stages) {
    text.append(text.empty() ? "" : "; ").append(describe(stage));
  }
  return text;
}

}  // namespace

Graph record(const std::function<std::vector<Tensor>()>& body) {
  Tracer tracer;
  const RecorderScope scope(&tracer);
  const std::vector<Tensor> results = body();
  Graph graph = decode_graph(tracer.trace.close());
  tracer.trace.fail("it was only recorded");
  return graph;
}

std::string ops_by_task(const Schedule& schedule) {
  std::string text;
  for (const Task& task : schedule.tasks) {
    text += text.empty() ? "" : " | ";
    text += describe(task);
  }
  return text;
}

}  // namespace tandem::internal::compiler
