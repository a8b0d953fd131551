#include "tensor/core/apply.h"

#include <algorithm>

#include "absl/base/no_destructor.h"
#include "absl/container/fixed_array.h"
#include "absl/hash/hash.h"
#include "tensor/anomaly.h"
#include "tensor/core/out_of_memory.h"
#include "tensor/core/shared_memory.h"
#include "tensor/core/widened_call.h"
#include "tensor/fail.h"
#include "tensor/ir/kernel_builder.h"
#include "tensor/runtime/find_backend.h"
#include "tensor/runtime/fork.h"
#include "tensor/runtime/lru_cache.h"
#include "tensor/runtime/recorder.h"
#include "tensor/runtime/thread_state.h"
#include "tensor/runtime/timeline.h"
#include "tensor/trace/recomputation.h"

namespace tandem::internal {
namespace {

constexpr size_t kCachedBytes = 192 << 20;
constexpr size_t kCachedExecutables = 4096;

OpSpec spec_of(const Key& key) {
  const int64_t* cursor = key.data();
  return decode(cursor);
}

LruCache<Executable>& executables() {
  static absl::NoDestructor<LruCache<Executable>> cache(
      kCachedBytes, weigh_executable, kCachedExecutables);
  return *cache;
}

[[gnu::constructor]] void survive_forks() {
  hold_during_fork(executables().mutex());
}

// `key` is a spec, and then the device. It is null if that declines.
std::shared_ptr<const Executable> find_executable(const Key& key,
                                                  Device device) {
  return executables().find_or_make(key, [&] {
    const OpSpec spec = spec_of(key);
    return info(spec.op).kind == OpKind::kRoutine
               ? backend(device).prepare(spec)
               : backend(device).prepare(make_kernel(spec));
  });
}

Key key_of(const OpCall& call) {
  Key key;
  key.reserve(32);
  call.encode(key);
  key.push_back(call.output().device().index());
  return key;
}

void execute(const OpCall& call) {
  const size_t count = call.inputs.size();
  absl::FixedArray<void*, 8> operands(count + call.outputs.size());
  absl::FixedArray<int64_t, 8> scalars(count);
  for (size_t i = 0; i < count; ++i) {
    if (const Array* array = call.inputs[i].array) {
      operands[i] = array->data();
    } else {
      scalars[i] = call.scalar_word(i);
      operands[i] = &scalars[i];
    }
  }
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    operands[count + i] = call.outputs[i].data();
  }
  const Device device = call.output().device();
  const Key key = key_of(call);
  eager_fingerprint += absl::HashOf(absl::MakeConstSpan(key));
  const auto executable = find_executable(key, device);
  if (executable == nullptr) {
    fail_declined(spec_of(key), device);
  }
  if (Timeline* timeline = Timeline::current()) {
    timeline->run(Work(spec_of(key)), device, *executable, operands);
  } else {
    executable->run(operands);
  }
  call.output().storage()->failure = nullptr;
}

// Other storages may lie in the same memory, which a recording cannot know. So
// a write to it happens at once, after the reads that came before.
bool is_shared(const Storage& storage) {
  return storage.buffer != nullptr && storage.buffer->shared;
}

// Running a check of data at once raises its error from the op that asked for
// it, so that nothing after that op happens. On a GPU it would cost a wait.
bool can_check_now(const OpCall& call) {
  return info(call.op).effect == Effect::kChecks &&
         !backend(call.output().device()).defers_checks() &&
         std::ranges::none_of(call.inputs, [](const Operand& input) {
           return input.array != nullptr && input.array->storage()->pending();
         });
}

void execute_or_record(const OpCall& call) {
  Recorder* recorder = current_recorder();
  if (detecting_anomalies()) {
    execute_detecting(call, execute);
  } else if (recorder != nullptr && is_shared(*call.output().storage())) {
    recorder->interrupt(
        "a write to shared memory, as from DLPack or from_blob()");
    execute(call);
  } else if (recorder != nullptr && !can_check_now(call)) {
    recorder->record(call);
  } else {
    execute(call);
  }
}

bool is_prepared(const OpCall& call) {
  return find_executable(key_of(call), call.output().device()) != nullptr;
}

// Whether the op takes a half type as it is.
bool keeps_halves(const OpCall& call) {
  if (is_product(call.op)) {
    return backend(call.output().device()).multiplies_halves() &&
           is_prepared(call);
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
  return must_widen(call) ? is_prepared(WidenedCall(call).call())
                          : is_prepared(call);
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
  if (output.numel() == 0) {
    return;
  }
  if (must_widen(call)) {
    return info(call.op).kind == OpKind::kRoutine
               ? WidenedCall(call).apply()
               : apply({call.op, DType::kFloat32, call.inputs, call.outputs});
  }
  output.storage()->check_access(/*reads=*/!call.replaces_storage());
  using_host_memory(info(call.op).name, [&] {
    if (OpLog* log = this_thread.log) {
      log->note(call);
    }
    execute_or_record(call);
  });
}

}  // namespace tandem::internal
