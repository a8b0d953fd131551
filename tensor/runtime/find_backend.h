// Finds the back end of a device.
#pragma once

#include "tensor/device.h"
#include "tensor/runtime/backend.h"

namespace tandem::internal {

// Throws if the device cannot be used.
Backend& backend(Device device);

// The CUDA back end calls this when it is linked in.
void install_cuda(Backend& (*find)(Device device));

// For a routine that was declined, and has no composite.
[[noreturn]] void fail_declined(const OpSpec& routine, Device device);

// From now on, the CPU work that this thread starts runs on it alone.
void keep_work_on_this_thread();

// Throws if these elements could never fit on the device.
void check_fits(int64_t count, DType dtype, Device device);

}  // namespace tandem::internal
