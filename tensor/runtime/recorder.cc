#include "tensor/runtime/recorder.h"

#include <utility>

#include "tensor/storage.h"

namespace tandem::internal {
namespace {

thread_local Recorder* this_threads_recorder = nullptr;
Fuser installed_fuser = nullptr;

}  // namespace

Recorder* current_recorder() { return this_threads_recorder; }

RecorderScope::RecorderScope(Recorder* recorder)
    : previous_(std::exchange(this_threads_recorder, recorder)) {}

RecorderScope::~RecorderScope() { this_threads_recorder = previous_; }

RecorderScope at_once_if_ready(const Storage& operand) {
  return RecorderScope(operand.pending() ? current_recorder() : nullptr);
}

void run_fused(absl::FunctionRef<void()> work) {
  if (installed_fuser != nullptr) {
    installed_fuser(work);
  } else {
    work();
  }
}

void install_fuser(Fuser fuser) { installed_fuser = fuser; }

}  // namespace tandem::internal
