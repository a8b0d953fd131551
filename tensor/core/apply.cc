#include "tensor/core/apply.h"

#include <algorithm>

#include "tensor/anomaly.h"
#include "tensor/core/out_of_memory.h"
#include "tensor/core/shared_memory.h"
#include "tensor/fail.h"
#include "tensor/runtime/find_backend.h"
#include "tensor/runtime/recorder.h"
#include "tensor/runtime/thread_state.h"
#include "tensor/trace/recomputation.h"

namespace tandem::internal {
namespace {

bool touches_shared_memory(const OpCall& call) {
  return call.output().storage()->is_shared() ||
         std::ranges::any_of(call.inputs, [](const Operand& input) {
           return input.array != nullptr && input.array->storage()->is_shared();
         });
}

void execute_or_record(const OpCall& call) {
  Recorder* recorder = current_recorder();
  if (detecting_anomalies()) {
    execute_detecting(call, execute);
  } else if (recorder == nullptr) {
    execute(call);
  } else if (touches_shared_memory(call)) {
    record_with_shared_memory(call, *recorder);
  } else {
    recorder->record(call);
  }
}

// Whether the op takes a half type as it is.
bool keeps_halves(const OpCall& call) {
  // Attention chose its type when it was first called, and `recompute` may
  // repeat it under other settings.
  if (call.op == Op::kAttention || call.op == Op::kAttentionGrad) {
    return true;
  }
  if (info(call.op).kind == OpKind::kRoutine &&
      backend(call.output().device()).takes_halves(call.op)) {
    return can_execute(call);
  }
  // A comparison rounds its operands: in a half type, x == 0.1 may hold.
  return call.op == Op::kCopy || call.op == Op::kGather ||
         call.op == Op::kPutRows || info(call.op).typing == Typing::kBool;
}

bool must_widen(const OpCall& call) {
  return is_half(call.dtype) && !keeps_halves(call);
}

}  // namespace

bool is_supported(const OpCall& call) {
  if (call.output().device().is_meta()) {
    return true;
  }
  return must_widen(call) ? can_execute(WidenedCall(call).call())
                          : can_execute(call);
}

void apply(const OpCall& call) {
  const Array& output = call.output();
  for (const Operand& input : call.inputs) {
    if (input.array == nullptr) {
      continue;
    }
    if (input.array->device() != output.device()) {
      fail(info(call.op).name, ": tensors are on different devices, ",
           input.array->device(), " and ", output.device());
    }
    input.array->storage()->check_access(/*reads=*/true);
    if (has_foreign_bools(input.array)) {
      return apply_to_foreign_bools(call);
    }
  }
  if (output.numel() == 0 || output.device().is_meta()) {
    return;
  }
  if (must_widen(call)) {
    return info(call.op).kind == OpKind::kRoutine
               ? WidenedCall(call).apply()
               : apply({call.op, DType::kFloat32, call.inputs, call.outputs});
  }
  output.storage()->check_access(/*reads=*/!call.replaces_storage());
  using_host_memory(info(call.op).name, [&] {
    if (RecomputeTracer* tracer = this_thread.recompute_tracer) {
      tracer->note(call);
    }
    execute_or_record(call);
  });
}

}  // namespace tandem::internal
