#include "compiler/record/recording.h"

#include <utility>

#include "tensor/core/apply.h"
#include "tensor/core/bounds.h"
#include "tensor/core/mirror.h"
#include "tensor/runtime/find_backend.h"

namespace tandem::internal::compiler {

Recording::Recording(PlanCache& cache, const char* origin)
    : cache_(cache), origin_(origin) {
  trace_.reserve(cache.last_sizes(origin));
}

void Recording::record(const OpCall& call) {
  // A check that is made at once throws from the op that asked for it, as in
  // eager mode. On a GPU that costs a wait, so it is only for values whose
  // bounds have already raised a doubt.
  if (info(call.op).effect == Effect::kChecks &&
      (!backend(call.output().device()).defers_checks() ||
       has_bounds(*call.inputs[0].array))) {
    if (const auto ready = trace_.evaluate_early(*call.inputs[0].array)) {
      const RecorderScope eager(nullptr);
      const Operand input = *ready;
      return apply(
          {call.op, call.dtype, {&input, 1}, call.outputs, call.attributes});
    }
  }
  trace_.append(call, *this);
  keep_budgets();
}

RecycledVector<Array> Recording::splice(const Excerpt& excerpt,
                                        const Arguments& arguments) {
  keep_budgets();  // Beforehand: the caller has yet to take the results.
  RecycledVector<Array> results = trace_.splice(excerpt, arguments, *this);
  spliced_ops_ += excerpt.ops;
  for (const Excerpt::Write& write : excerpt.writes) {
    if (write.storage < std::ssize(arguments.storages) &&
        arguments.storages[write.storage].storage->mirrors != nullptr) {
      update_mirrors(Array::whole(arguments.storages[write.storage].storage));
    }
  }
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
  disturb("it has a graph break");
  cache_.count_break(reason);
  run();
}

void Recording::run() {
  audited_bytes_ = 0;
  cache_.run(std::exchange(trace_, {}), origin_,
             std::exchange(spliced_ops_, 0));
}

}  // namespace tandem::internal::compiler
