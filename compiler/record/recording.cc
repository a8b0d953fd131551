#include "compiler/record/recording.h"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "tensor/apply.h"
#include "tensor/runtime/find_backend.h"

namespace tandem::internal::compiler {

Recording::Recording(PlanCache& cache, const char* origin)
    : cache_(cache), origin_(origin) {
  trace_.reserve(cache.last_sizes(origin));
}

void Recording::record(const OpCall& call) {
  if (writer_ != nullptr) {
    writer_->note(call);
  }
  // A check of what is only a copy of an input need not wait for the plan.
  if (info(call.op).effect == Effect::kChecks && call.inputs.size() == 1 &&
      !backend(call.output().device()).defers_checks()) {
    if (const auto ready = copies_.evaluate(*call.inputs[0].array)) {
      const Operand input = *ready;
      return apply(
          {call.op, call.dtype, {&input, 1}, call.outputs, call.attributes});
    }
  }
  trace_.append(call, *this);
  copies_.note(call);
  keep_budgets();
}

void Recording::show(ExcerptWriter& writer, absl::FunctionRef<void()> code) {
  writer_ = &writer;
  const absl::Cleanup stop = [&] { writer_ = nullptr; };
  code();
}

RecycledVector<Array> Recording::splice(const Excerpt& excerpt,
                                        const Arguments& arguments) {
  keep_budgets();  // Beforehand: the caller has yet to take the results.
  RecycledVector<Array> results = trace_.splice(excerpt, arguments, *this);
  spliced_ops_ += excerpt.ops;
  return results;
}

void Recording::keep_budgets() {
  if (trace_.op_count() >= kMaxOps) {
    interrupt("the budget of recorded ops");
  } else if (trace_.input_bytes() - audited_bytes_ > kMaxPinnedBytes / 4) {
    // Counting pinned bytes looks at every input, so it is done seldom.
    audited_bytes_ = trace_.input_bytes();
    if (trace_.pinned_bytes() > kMaxPinnedBytes) {
      interrupt("the budget of pinned memory");
    }
  }
}

void Recording::interrupt(const char* reason) {
  if (writer_ != nullptr) {
    writer_->give_up("it has a graph break");
  }
  cache_.count_break(reason);
  run();
}

void Recording::run() {
  audited_bytes_ = 0;
  copies_ = {};
  cache_.run(std::exchange(trace_, {}), origin_,
             std::exchange(spliced_ops_, 0));
}

}  // namespace tandem::internal::compiler
