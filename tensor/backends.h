// Finds the back end of a device.
#pragma once

#include "tensor/backend.h"
#include "tensor/device.h"

namespace tandem::internal {

// Throws if the device cannot be used.
Backend& backend(Device device);

}  // namespace tandem::internal
