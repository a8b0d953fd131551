#include "tensor/runtime/recorder.h"

#include <utility>

#include "tensor/core/storage.h"
#include "tensor/runtime/thread_state.h"

namespace tandem::internal {

Recorder* current_recorder() { return this_thread.recorder; }

RecorderScope::RecorderScope(Recorder* recorder)
    : previous_(std::exchange(this_thread.recorder, recorder)) {}

RecorderScope::~RecorderScope() { this_thread.recorder = previous_; }

RecorderScope at_once_if_ready(const Storage& operand) {
  return RecorderScope(operand.pending() ? current_recorder() : nullptr);
}

}  // namespace tandem::internal
