#include "compiler/record/recording.h"

#include <utility>

#include "tensor/routines.h"

namespace tandem::internal::compiler {

void Recording::record(const OpCall& call) {
  if (call.op == Op::kCheckIndices) {
    if (const auto ready = copies_.evaluate(*call.inputs[0].array)) {
      return check_indices(*ready, call.attributes.indices);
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
