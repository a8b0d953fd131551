#include "tensor/warnings.h"

#include <cstdio>
#include <mutex>
#include <set>
#include <utility>

namespace tandem {
namespace {

struct State {
  std::mutex mutex;
  WarningHandler handler;
  std::set<std::string> printed;  // Causes.
};

// Never destroyed, since a static destructor may warn.
State& state() {
  static auto* const state = new State;
  return *state;
}

}  // namespace

WarningHandler set_warning_handler(WarningHandler handler) {
  const std::lock_guard lock(state().mutex);
  return std::exchange(state().handler, std::move(handler));
}

void internal::warn(std::string cause, std::string message) {
  std::unique_lock lock(state().mutex);
  if (const WarningHandler handler = state().handler) {
    lock.unlock();  // The handler may use Tandem, and so warn in its turn.
    handler({std::move(cause), std::move(message)});
  } else if (state().printed.insert(std::move(cause)).second) {
    std::fprintf(stderr, "Tandem warning: %s\n", message.c_str());
  }
}

}  // namespace tandem
