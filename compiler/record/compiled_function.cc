#include "compiler/record/compiled_function.h"

#include <exception>
#include <utility>

#include "compiler/record/recording.h"
#include "tensor/core/out_of_memory.h"
#include "tensor/runtime/thread_state.h"

namespace tandem::internal::compiler {

CompiledFunction::CompiledFunction(const CompileOptions& options)
    : enabled_(options.enabled),
      cache_(options),
      forms_(side_budget(options), weigh_with_key<TapeForm>),
      backward_plans_(side_budget(options), weigh_with_key<BackwardPlan>),
      limiter_(options) {}

void CompiledFunction::call(std::span<const Tensor* const> arguments,
                            absl::FunctionRef<void()> body) {
  const Compilations compilations = cache_.count_call();
  if (!enabled_ || current_recorder() != nullptr) {
    return body();
  }
  if (limiter_.should_record(compilations)) {
    return run(Origin::kCall, arguments, body);
  }
  const uint64_t before = eager_fingerprint;
  body();
  using_host_memory("a compiled call", [&] {
    limiter_.note_eager_call(eager_fingerprint - before);
  });
}

void CompiledFunction::backward_pass(absl::FunctionRef<void()> pass) {
  run(Origin::kBackwardPass, {}, pass);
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
  TapeLog log(*this);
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
  CallReport report = using_host_memory(
      "a compiled call", [&] { return std::move(log).finish(); });
  if (origin == Origin::kCall) {
    const std::lock_guard lock(mutex_);
    std::swap(last_call_, report);
  }
  if (thrown) {
    std::rethrow_exception(thrown);
  }
}

}  // namespace tandem::internal::compiler
