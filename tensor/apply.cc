#include "tensor/apply.h"

#include <array>

#include "absl/base/no_destructor.h"
#include "tensor/anomaly.h"
#include "tensor/fail.h"
#include "tensor/ir/kernel_builder.h"
#include "tensor/out_of_memory.h"
#include "tensor/runtime/find_backend.h"
#include "tensor/runtime/fork.h"
#include "tensor/runtime/lru_cache.h"
#include "tensor/runtime/recorder.h"
#include "tensor/runtime/timeline.h"
#include "tensor/shared_memory.h"

namespace tandem::internal {
namespace {

constexpr size_t kMaxInputs = 3;
constexpr size_t kCachedExecutables = 4096;

Call call_of(const Words& key) {
  const int64_t* cursor = key.data();
  return decode(cursor);
}

LruCache<Executable>& executables() {
  static absl::NoDestructor<LruCache<Executable>> cache(kCachedExecutables);
  return *cache;
}

[[gnu::constructor]] void survive_forks() {
  hold_during_fork(executables().mutex());
}

// `key` is a call's words, and then the device.
std::shared_ptr<const Executable> find_executable(const Words& key,
                                                  Device device) {
  return executables().find_or_make(key, [&] {
    const Call call = call_of(key);
    return info(call.op).kind == OpKind::kRoutine
               ? backend(device).prepare(call)
               : backend(device).prepare(make_kernel(call));
  });
}

void execute(const Invocation& invocation) {
  const size_t count = invocation.inputs.size();
  std::array<void*, kMaxInputs + 1> operands{};
  std::array<int64_t, kMaxInputs> scalars{};
  for (size_t i = 0; i < count; ++i) {
    if (const Array* array = invocation.inputs[i].array) {
      operands[i] = array->data();
    } else {
      scalars[i] = invocation.scalar_word(i);
      operands[i] = &scalars[i];
    }
  }
  operands[count] = invocation.output.data();
  const Device device = invocation.output.device();
  Words key;
  key.reserve(64);
  invocation.encode(key);
  key.push_back(device.index());
  const auto executable = find_executable(key, device);
  const auto used = std::span(operands).first(count + 1);
  if (Timeline* timeline = Timeline::current()) {
    timeline->run(Work(call_of(key)), device, *executable, used);
  } else {
    executable->run(used);
  }
  invocation.output.storage()->failure = nullptr;
}

// Other storages may lie in the same memory, which a recording cannot know. So
// a write to it happens at once, after the reads that came before.
bool is_shared(const Storage& storage) {
  return storage.buffer != nullptr && storage.buffer->shared;
}

// Running a check of indices at once raises its error from the call that made
// it, so that nothing after that call happens.
bool can_check_now(const Invocation& invocation) {
  return invocation.op == Op::kCheckIndices &&
         !invocation.inputs[0].array->storage()->pending();
}

void execute_or_record(const Invocation& invocation) {
  Recorder* recorder = current_recorder();
  if (detecting_anomalies()) {
    execute_detecting(invocation, execute);
  } else if (recorder != nullptr && is_shared(*invocation.output.storage())) {
    recorder->interrupt("a write to memory shared through DLPack");
    execute(invocation);
  } else if (recorder != nullptr && !can_check_now(invocation)) {
    recorder->record(invocation);
  } else {
    execute(invocation);
  }
}

}  // namespace

void apply(const Invocation& invocation) {
  const Array& output = invocation.output;
  if (is_half(invocation.dtype) && invocation.op != Op::kCopy) {
    fail(info(invocation.op).name, ": ", invocation.dtype,
         " is for storage only; convert with to(DType::kFloat32) first");
  }
  for (const Argument& input : invocation.inputs) {
    if (input.array == nullptr) {
      continue;
    }
    if (input.array->device() != output.device()) {
      fail(info(invocation.op).name, ": tensors are on different devices, ",
           input.array->device(), " and ", output.device());
    }
    input.array->storage()->check_access(/*reads=*/true);
    if (has_foreign_bools(input.array)) {
      return apply_to_foreign_bools(invocation);
    }
  }
  if (output.numel() == 0) {
    return;
  }
  output.storage()->check_access(/*reads=*/!invocation.replaces_storage());
  using_host_memory(info(invocation.op).name,
                    [&] { execute_or_record(invocation); });
}

}  // namespace tandem::internal
