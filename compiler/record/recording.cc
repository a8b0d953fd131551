#include "compiler/record/recording.h"

#include <utility>

#include "tensor/apply.h"

namespace tandem::internal::compiler {

void Recording::record(const OpCall& call) {
  // A check of what is only a copy of an input need not wait for the plan.
  if (info(call.op).effect == Effect::kChecks && call.inputs.size() == 1) {
    if (const auto ready = copies_.evaluate(*call.inputs[0].array)) {
      const Operand input = *ready;
      return apply(
          {call.op, call.dtype, {&input, 1}, call.outputs, call.attributes});
    }
  }
  trace_.append(call, *this);
  copies_.note(call);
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
  cache_.count_break(reason);
  run();
}

void Recording::run() {
  audited_bytes_ = 0;
  copies_ = {};
  cache_.run(std::exchange(trace_, {}), origin_);
}

}  // namespace tandem::internal::compiler
