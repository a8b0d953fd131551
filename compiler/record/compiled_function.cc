#include "compiler/record/compiled_function.h"

#include <exception>
#include <utility>

#include "compiler/backward/fused_node.h"
#include "compiler/record/recording.h"
#include "tensor/out_of_memory.h"

namespace tandem::internal::compiler {
namespace {

CallReport make_report(SurvivingTape tape, Boundary boundary) {
  CallReport report{std::move(boundary), std::move(tape.input_notes)};
  for (const Boundary::Output& output : report.boundary.outputs) {
    const Node& node = *tape.members[output.member];
    const Node::Result& result = node.results[0];
    report.outputs.push_back({node.name, result.dtype, result.layout.shape});
  }
  for (const std::shared_ptr<Node>& node : tape.members) {
    for (const Node::Saved& saved : node->saved()) {
      if (saved.array.defined()) {
        report.saved.push_back(
            {node->name, saved.array.dtype(), saved.array.shape()});
      }
    }
  }
  return report;
}

}  // namespace

void CompiledFunction::call(std::span<const Tensor* const> arguments,
                            absl::FunctionRef<void()> body) {
  cache_.count_call();
  run(Origin::kCall, arguments, body);
}

void CompiledFunction::backward_pass(absl::FunctionRef<void()> share) {
  run(Origin::kBackwardPass, {}, share);
}

void CompiledFunction::fuse(absl::FunctionRef<void()> work) {
  run(Origin::kFusedWork, {}, work);
}

CallReport CompiledFunction::last_call() const {
  const std::lock_guard lock(mutex_);
  return last_call_;
}

void CompiledFunction::run(Origin origin,
                           std::span<const Tensor* const> arguments,
                           absl::FunctionRef<void()> body) {
  if (current_recorder() != nullptr) {
    return body();
  }
  TapeLog log;
  for (int i = 0; i < std::ssize(arguments); ++i) {
    if (arguments[i] != nullptr && arguments[i]->defined()) {
      log.on_argument(i, *arguments[i]);
    }
  }
  Recording recording(
      cache_, origin == Origin::kBackwardPass ? "backward pass" : "call");
  // Eager code would have done everything up to a throw, so that runs too.
  std::exception_ptr thrown;
  try {
    const RecorderScope recorder(&recording);
    const WatcherScope watcher(&log);
    body();
  } catch (...) {
    thrown = std::current_exception();
  }
  recording.run();
  using_host_memory("a compiled call",
                    [&] { wrap(origin, std::move(log).finish()); });
  if (thrown) {
    std::rethrow_exception(thrown);
  }
}

void CompiledFunction::wrap(Origin origin, SurvivingTape tape) {
  Boundary boundary = detach_none_gradients(tape.slice);
  if (!tape.members.empty()) {
    const auto fused =
        std::make_shared<FusedNode>(shared_from_this(), tape, boundary);
    for (const std::shared_ptr<Node>& member : tape.members) {
      member->group = fused;
    }
  }
  if (origin == Origin::kCall) {
    CallReport report = make_report(std::move(tape), std::move(boundary));
    const std::lock_guard lock(mutex_);
    last_call_ = std::move(report);
  }
}

}  // namespace tandem::internal::compiler
