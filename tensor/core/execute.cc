#include "absl/base/no_destructor.h"
#include "absl/container/fixed_array.h"
#include "absl/hash/hash.h"
#include "tensor/core/apply.h"
#include "tensor/ir/kernel_builder.h"
#include "tensor/runtime/find_backend.h"
#include "tensor/runtime/fork.h"
#include "tensor/runtime/lru_cache.h"
#include "tensor/runtime/thread_state.h"
#include "tensor/runtime/timeline.h"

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

}  // namespace

bool can_execute(const OpCall& call) {
  return find_executable(key_of(call), call.output().device()) != nullptr;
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

}  // namespace tandem::internal
