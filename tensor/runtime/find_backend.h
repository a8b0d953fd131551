// Finds the back end of a device.
#pragma once

#include "tensor/device.h"
#include "tensor/runtime/backend.h"

namespace tandem::internal {

// Throws if the device cannot be used.
Backend& backend(Device device);

// For a routine that was declined, and has no composite.
[[noreturn]] void fail_declined(const OpSpec& routine, Device device);

}  // namespace tandem::internal
