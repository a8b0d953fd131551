// How the compiler sees primitives. While a thread has a recorder, its
// primitives are handed to that and not executed, and the storages that they
// write are pending.
#pragma once

#include <memory>
#include <optional>

#include "absl/functional/any_invocable.h"
#include "tensor/core/storage.h"
#include "tensor/runtime/thread_state.h"

namespace tandem::internal {

struct OpCall;

class Recorder {
 public:
  virtual ~Recorder() = default;

  virtual void record(const OpCall& call) = 0;

  // Whether to record this routine (true) or its composite (false). Without an
  // answer the back end decides.
  virtual std::optional<bool> takes_routine(const OpCall& /*call*/) const {
    return std::nullopt;
  }

  // Runs what has been recorded, because `reason` cannot wait: a graph break.
  // Recording goes on afterwards.
  virtual void interrupt(const char* reason) = 0;

  // Calls `undo`, which must not throw, if the recording fails before it has
  // made the latest write to this pending storage.
  virtual void undo_if_lost(const std::shared_ptr<Storage>& /*storage*/,
                            absl::AnyInvocable<void()>&& /*undo*/) {}
};

// Stops recording for a scope, unless `operand` is pending: work that needs
// nothing else is then done at once.
[[nodiscard]] inline RecorderScope at_once_if_ready(const Storage& operand) {
  return RecorderScope(operand.pending() ? current_recorder() : nullptr);
}

}  // namespace tandem::internal
