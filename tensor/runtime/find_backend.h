// Finds the back end of a device.
#pragma once

#include "tensor/device.h"
#include "tensor/runtime/backend.h"

namespace tandem::internal {

// Throws if the device cannot be used.
Backend& backend(Device device);

inline const DeviceLimits& limits_of(Device device) {
  return backend(device).limits();
}

// Host memory that a GPU can read by itself. Throws if there is no GPU.
Allocator& pinned_allocator();

// The process's settings that change which ops are recorded, as one word of a
// key. What was recorded under one word must not be reused under another.
int64_t settings_code();

// Throws for a routine that its back end declined, and that has no composite.
[[noreturn]] void fail_declined(const OpSpec& routine, Device device);

}  // namespace tandem::internal
