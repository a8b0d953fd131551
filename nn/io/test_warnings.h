// Collects the warnings of a test.
#pragma once

#include <functional>
#include <mutex>
#include <string>

#include "tensor/warnings.h"

namespace tandem::test {

// Returns the warnings that `action` raises on any thread, one per line.
inline std::string warnings_of(const std::function<void()>& action) {
  std::mutex mutex;
  std::string lines;
  struct Restore {
    ~Restore() { set_warning_handler(handler); }
    WarningHandler handler;
  } const restore{set_warning_handler([&](const Warning& warning) {
    const std::lock_guard lock(mutex);
    lines += warning.message + '\n';
  })};
  action();
  return lines;
}

}  // namespace tandem::test
